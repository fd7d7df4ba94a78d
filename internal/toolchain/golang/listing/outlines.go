package listing

import (
	"errors"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// outlines holds the outline of each of a module's Go files. It has an encoding
// of its own, since gob reads a digest a byte at a time.
type outlines map[outlineKey]source.Outline

type outlineKey struct {
	Content cas.Digest
	Test    bool
}

// GobEncode implements gob.GobEncoder.
func (o outlines) GobEncode() ([]byte, error) {
	var e store.Encoder
	e.Int(int64(len(o)))
	for key, outline := range o {
		e.Digest(key.Content)
		e.Bool(key.Test)
		e.Digest(outline.Header)
		e.Int(int64(len(outline.Tests)))
		for _, test := range append([]source.Test{outline.Main}, outline.Tests...) {
			e.Text(test.Name)
			e.Int(int64(test.Line))
			e.Int(int64(test.End))
		}
	}
	return e, nil
}

// GobDecode implements gob.GobDecoder.
func (o *outlines) GobDecode(data []byte) error {
	d := store.NewDecoder(data)
	readTest := func() source.Test { return source.Test{Name: d.Text(), Line: int(d.Int()), End: int(d.Int())} }
	*o = make(outlines, min(d.Int(), int64(len(data))))
	for d.More() {
		key := outlineKey{d.Digest(), d.Bool()}
		header, tests := d.Digest(), d.Int()
		outline := source.Outline{Header: header, Main: readTest()}
		for ; tests > 0 && d.OK(); tests-- {
			outline.Tests = append(outline.Tests, readTest())
		}
		(*o)[key] = outline
	}
	if !d.OK() {
		return errors.New("the outlines are cut short")
	}
	return nil
}
