package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Owner is who a copy is for. The zero Owner is the current user.
type Owner struct{ UID, GID int }

// Give hands a path over.
func (o Owner) Give(path string) error {
	if o == (Owner{}) {
		return nil
	}
	return os.Lchown(path, o.UID, o.GID)
}

// Copy makes a new data folder, private to its owner as the server demands.
func Copy(ctx context.Context, to, from string, owner Owner) error {
	err := filepath.WalkDir(from, func(source string, entry fs.DirEntry, err error) error {
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		target := to + source[len(from):]
		switch {
		case entry.IsDir():
			err = os.Mkdir(target, 0o700)
		case entry.Type().IsRegular():
			err = copyFile(target, source)
		default:
			return fmt.Errorf("cannot copy %s: a template cannot hold tablespaces or other links", source)
		}
		if err != nil || source == from {
			return err
		}
		return owner.Give(target)
	})
	if err != nil {
		return err
	}
	// Until now the owner could not get in and change the paths being written.
	return owner.Give(to)
}

func copyFile(to, from string) error {
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(writeContent(target, from, nil), target.Close())
}
