//go:build !linux

package worker

import (
	"errors"

	"github.com/assay-build/assay/executor/remote/internal/stage"
)

// Only Linux has mount namespaces.
func serveInNamespace(stage.Folder, stage.Manifest) (served bool, err error) { return false, nil }

func mountAndServe(stage.Folder, stage.Manifest) error { return errors.ErrUnsupported }
