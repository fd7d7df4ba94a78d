package local

import (
	"bytes"
	"fmt"
	"testing"
)

func TestEndlessOutputKeepsItsEndsAndMarkedLines(t *testing.T) {
	c, filler, written := capture{marker: 0x16}, bytes.Repeat([]byte("filler\n"), 1000), 0
	const rounds = 6000
	for i := range rounds {
		n, _ := fmt.Fprintf(&c, "%s\x16mark %d\n", filler, i)
		written += n
	}
	output, omitted := c.finish()
	if marks := bytes.Count(output, []byte("\x16mark ")); marks != rounds || len(output) > 4*endLimit || !bytes.HasPrefix(output, filler) {
		t.Errorf("kept %d marks in %d bytes", marks, len(output))
	}
	if note := len(fmt.Sprintf("\n[assay left out %d bytes of output here]\n", omitted)); len(output)-note+int(omitted) != written {
		t.Errorf("%d bytes kept and %d omitted, of %d", len(output)-note, omitted, written)
	}
}
