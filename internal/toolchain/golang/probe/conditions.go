package probe

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/condition"
)

// ValuesName is the action's file in which a binary notes each condition that led to a failure.
// A record is a line of fields, with zero bytes between them: the test, the site, and the quoted values.
// Package condition says what a site holds.
const ValuesName = "values"

// Conditions holds the records of one process.
type Conditions []record

type record struct {
	test string
	site condition.Site
	// values go with the site's parts.
	values []string
}

// ReadConditions passes over what it cannot read: values only explain a failure.
func ReadConditions(data []byte) (all Conditions) {
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		if len(fields) < 3 {
			continue
		}
		r := record{test: fields[0], site: condition.ParseSite(fields[1]), values: fields[2:]}
		for i, quoted := range r.values {
			r.values[i], _ = strconv.Unquote(quoted)
		}
		if len(r.values) == len(r.site.Parts) {
			all = append(all, r)
		}
	}
	return all
}

// Explain gives each failure in a verdict the values of the condition that led to it.
func (c Conditions) Explain(v event.Verdict) event.Verdict {
	if len(c) == 0 {
		return v
	}
	return v.Edited(func(v *event.Verdict) {
		f := v.Failure
		if f == nil || f.Code != event.AssertionFailed {
			return
		}
		// A test that failed through a subtest has a copy of that one's failure.
		there := slices.DeleteFunc(slices.Clone(c), func(r record) bool {
			return r.site.File != path.Base(f.File) || f.Line < r.site.First || r.site.Last < f.Line || r.test != "" && !strings.HasPrefix(r.test+"/", v.Name+"/")
		})
		// A record without a test's name can be told from another test's only if there is none.
		if len(there) == 0 || there[0].test == "" && slices.ContainsFunc(there[1:], func(r record) bool { return r.site.Operand == there[0].site.Operand }) {
			return
		}
		// Each operand of && and || has its own record, and the last one is noted first.
		f.Condition, f.Values = there[0].site.Condition, nil
		for i, operand := 0, there[0].site.Operand+1; i < len(there) && there[i].site.Operand < operand && there[i].test == there[0].test; i++ {
			operand = there[i].site.Operand
			for j, part := range slices.Backward(there[i].site.Parts) {
				f.Values = slices.Insert(slices.DeleteFunc(f.Values, func(known event.Value) bool { return known == event.Value{Expr: part, Value: there[i].values[j]} }),
					0, event.Value{Expr: part, Value: there[i].values[j]})
			}
		}
	})
}

// valuesText writes those records. It calls none of the user's methods, which could have effects or take locks.
// Under the race detector it follows no pointer, as that read could be a race of its own.
const valuesText = `
//go:linkname _assayNote assay.note
var _assayNote = _assayNoteValues

var _assayNoted int32

func _assayNoteValues(tester interface{}, site string, values ...interface{}) {
	defer func() { recover() }()
	if _assay_atomic.AddInt32(&_assayNoted, 1) > 2000 {
		return
	}
	record := ""
	if t, ok := tester.(interface{ Name() string }); ok && _assay_reflect.TypeOf(t).String() == "*testing.T" {
		record = t.Name()
	}
	record += "\x00" + site
	for _, value := range values {
		record += "\x00" + _assay_strconv.Quote(string(_assayShow(nil, _assay_reflect.ValueOf(value), 0)))
	}
	fd, _ := _assay_syscall.Open(_assayFolder()+_assayValuesName, _assay_syscall.O_WRONLY|_assay_syscall.O_APPEND|_assay_syscall.O_CLOEXEC, 0)
	_assay_syscall.Write(fd, []byte(record+"\n"))
	_assay_syscall.Close(fd)
}

func _assayShow(text []byte, v _assay_reflect.Value, depth int) []byte {
	if !v.IsValid() {
		return append(text, "nil"...)
	} else if len(text) > 400 || depth > 4 {
		return append(text, "…"...)
	}
	kind, name := v.Kind(), v.Type().String()
	switch kind {
	case _assay_reflect.Ptr, _assay_reflect.Map, _assay_reflect.Slice, _assay_reflect.Interface, _assay_reflect.Func, _assay_reflect.Chan:
		if v.IsNil() {
			return append(text, "nil"...)
		}
	}
	if v.CanInterface() {
		switch value := v.Interface().(type) {
		case _assay_time.Time:
			return value.AppendFormat(text, _assay_time.RFC3339Nano)
		case _assay_time.Duration:
			return append(text, value.String()...)
		case error:
			if name == "*errors.errorString" || name == "*fmt.wrapError" || name == "*fmt.wrapErrors" || name == "syscall.Errno" {
				return append(text, "error("+_assay_strconv.Quote(value.Error())+")"...)
			}
		}
	}
	switch {
	case kind == _assay_reflect.Bool:
		return _assay_strconv.AppendBool(text, v.Bool())
	case kind <= _assay_reflect.Int64:
		return _assay_strconv.AppendInt(text, v.Int(), 10)
	case kind <= _assay_reflect.Uintptr:
		return _assay_strconv.AppendUint(text, v.Uint(), 10)
	case kind <= _assay_reflect.Float64:
		return _assay_strconv.AppendFloat(text, v.Float(), 'g', -1, v.Type().Bits())
	case kind == _assay_reflect.String && v.Len() > 65536:
		return append(text, name+"(…)"...)
	case kind == _assay_reflect.String:
		return _assay_strconv.AppendQuote(text, v.String())
	case kind == _assay_reflect.Interface:
		return _assayShow(text, v.Elem(), depth)
	case kind == _assay_reflect.Struct:
		text = append(text, '{')
		for i := 0; i < v.NumField() && len(text) <= 400; i++ {
			text = append(_assayShow(append(text, v.Type().Field(i).Name+": "...), v.Field(i), depth+1), ", "...)
		}
		return _assayClose(text, '}')
	case _assayRace && kind != _assay_reflect.Array:
	case kind == _assay_reflect.Ptr:
		return _assayShow(append(text, '&'), v.Elem(), depth+1)
	case kind == _assay_reflect.Slice && v.Type().Elem().Kind() == _assay_reflect.Uint8:
		return _assayShow(text, _assay_reflect.ValueOf(string(v.Bytes())), depth)
	case kind == _assay_reflect.Slice || kind == _assay_reflect.Array:
		text = append(text, '[')
		for i := 0; i < v.Len() && len(text) <= 400; i++ {
			text = append(_assayShow(text, v.Index(i), depth+1), ", "...)
		}
		return _assayClose(text, ']')
	case kind == _assay_reflect.Map && depth == 0:
		// A map deeper down may be guarded by a lock, and reading it beside a write ends the process.
		text = append(text, "map["...)
		for entries := v.MapRange(); entries.Next() && len(text) <= 400; {
			text = append(_assayShow(append(_assayShow(text, entries.Key(), 1), ": "...), entries.Value(), 1), ", "...)
		}
		return _assayClose(text, ']')
	}
	return append(text, name+"(…)"...)
}

func _assayClose(text []byte, closer byte) []byte {
	if len(text) > 400 {
		text = append(text, "…"...)
	} else if text[len(text)-1] == ' ' {
		text = text[:len(text)-2]
	}
	return append(text, closer)
}
`
