package report

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/assay-build/assay/internal/event"
)

// schema rises only when a field is removed or changes its meaning.
const schema = 1

// Envelope is what every command prints under --json.
type Envelope[T any] struct {
	Schema      int                `json:"schema"`
	Command     string             `json:"command"`
	OK          bool               `json:"ok"`
	DurationMS  int64              `json:"duration_ms"`
	Data        T                  `json:"data"`
	Diagnostics []event.Diagnostic `json:"diagnostics"`
}

// WriteJSON writes e as one line in one write. It sets the schema, and
// diagnostics is always a list.
func WriteJSON[T any](w io.Writer, e Envelope[T]) error {
	e.Schema = schema
	if e.Diagnostics == nil {
		e.Diagnostics = []event.Diagnostic{}
	}
	encoder := json.NewEncoder(defusedJSON{w})
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return fmt.Errorf("write the JSON report: %w", err)
	}
	return nil
}
