package edit

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// fields adds a field to a struct or exchanges two.
func fields(f *file) []choice {
	var choices []choice
	for _, s := range specs[*ast.TypeSpec](f, token.TYPE) {
		structure, ok := s.Type.(*ast.StructType)
		if !ok {
			continue
		}
		list := structure.Fields
		// A slice makes the struct incomparable, which an interface finds out late.
		added := "X" + f.fresh() + pick(f.random, " int;", " []int;")
		choices = append(choices, f.splice(list.Opening+1, list.Opening+1, added))
		if len(list.List) > 1 {
			i := f.random.IntN(len(list.List) - 1)
			choices = append(choices, f.swap(list.List[i], list.List[i+1]))
		}
	}
	return choices
}

// tags changes or removes a field's tag, or gives an exported field one.
func tags(f *file) []choice {
	var added []choice
	changed := each(f.syntax, func(s *ast.StructType) []choice {
		var choices []choice
		for _, field := range s.Fields.List {
			if field.Tag != nil {
				renamed := strings.Replace(f.source(field.Tag), `:"`, `:"q`, 1)
				choices = append(choices, f.replace(field.Tag, renamed), f.replace(field.Tag, ""))
			} else if len(field.Names) == 1 && field.Names[0].IsExported() {
				added = append(added, f.replace(field, f.source(field)+" `json:\"-\"`"))
			}
		}
		return choices
	})
	if len(changed) > 0 && f.random.IntN(5) > 0 {
		return changed
	}
	return added
}

var narrower = map[string]string{
	"int": "int8", "int16": "int8", "int32": "int8", "int64": "int8", "byte": "int16", "uint8": "int16",
	"uint": "uint8", "uint16": "uint8", "uint32": "uint8", "uint64": "uint8", "float64": "float32",
}

// narrowings changes the number type under a named type, or makes a type with
// no methods of its own an alias.
func narrowings(f *file) []choice {
	var choices []choice
	methods := f.methodSets()
	for _, s := range specs[*ast.TypeSpec](f, token.TYPE) {
		if other, ok := narrower[f.source(s.Type)]; ok {
			choices = append(choices, f.replace(s.Type, other))
		}
		if len(methods[s.Name.Name]) == 0 && !s.Assign.IsValid() && s.TypeParams == nil {
			choices = append(choices, f.replace(s.Name, s.Name.Name+" ="))
		}
	}
	return choices
}

// methodSets returns the names of the methods of each type in f's package.
func (f *file) methodSets() map[string][]string {
	sets := map[string][]string{}
	for _, other := range f.siblings() {
		for _, method := range other.methods() {
			receiver := strings.TrimPrefix(other.source(method.Recv.List[0].Type), "*")
			sets[receiver] = append(sets[receiver], method.Name.Name)
		}
	}
	return sets
}

func (f *file) methods() []*ast.FuncDecl {
	return slices.DeleteFunc(f.functions(), func(d *ast.FuncDecl) bool { return d.Recv.NumFields() != 1 })
}

// implicitMethods are those that the standard library looks for at run time, so
// that they change what a caller sees although no caller names them.
var implicitMethods = []string{
	`String() string { return "edited" }`,
	`Error() string { return "edited" }`,
	`GoString() string { return "edited" }`,
	`MarshalJSON() ([]byte, error) { return []byte("7"), nil }`,
	`MarshalText() ([]byte, error) { return []byte("edited"), nil }`,
	`UnmarshalJSON([]byte) error { return nil }`,
	`UnmarshalText([]byte) error { return nil }`,
	`Is(error) bool { return true }`,
	`Unwrap() error { return nil }`,
}

func methodName(declaration string) string {
	name, _, _ := strings.Cut(declaration, "(")
	return name
}

// addedMethods gives a type a method that the standard library looks for, or
// one that a neighbour has, which can satisfy an assertion or hide a promoted
// method.
func addedMethods(f *file) []choice {
	var choices []choice
	sets, neighbours := f.methodSets(), f.methods()
	for _, s := range specs[*ast.TypeSpec](f, token.TYPE) {
		switch s.Type.(type) {
		case *ast.InterfaceType, *ast.StarExpr:
			continue
		}
		if s.Assign.IsValid() || s.TypeParams != nil {
			continue
		}
		method, add := pick(f.random, implicitMethods...), pick(f.random, f.extend, f.beside)
		switch n := f.random.IntN(4); {
		case n == 0 && len(neighbours) > 0:
			// The signature may need this file's imports.
			model := pick(f.random, neighbours...)
			method, add = f.text[f.offset(model.Name.Pos()):f.offset(model.Body.Pos())]+`{ panic("edited") }`, f.extend
		case n == 1:
			// fmt prefers Error to every other method.
			method = implicitMethods[1]
		}
		if slices.Contains(sets[s.Name.Name], methodName(method)) {
			continue
		}
		receiver, alias := s.Name.Name, ""
		if f.random.IntN(5) == 0 {
			receiver = f.fresh()
			alias = fmt.Sprintf("\n\ntype %s = %s", receiver, s.Name.Name)
		}
		choices = append(choices, add(s, fmt.Sprintf("func (%s%s) %s%s", pick(f.random, "", "", "*"), receiver, method, alias)))
	}
	return choices
}

// removedMethods takes a method out of a method set, by renaming it or by giving
// it a pointer receiver. It picks methods that the package itself never calls,
// and those of the standard library's interfaces, as the rest would not compile.
func removedMethods(f *file) []choice {
	called := map[string]bool{}
	for _, other := range f.siblings() {
		for node := range ast.Preorder(other.syntax) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				called[selector.Sel.Name] = true
			}
		}
	}
	var choices []choice
	for _, method := range f.methods() {
		name, receiver := method.Name.Name, method.Recv.List[0].Type
		implicit := slices.ContainsFunc(implicitMethods, func(m string) bool { return methodName(m) == name })
		if called[name] && (!implicit || f.random.IntN(4) > 0) {
			continue
		}
		choices = append(choices, f.replace(method.Name, name+"Edited"))
		if _, byValue := receiver.(*ast.Ident); byValue && implicit {
			choices = append(choices, f.replace(receiver, "*"+f.source(receiver)))
		}
	}
	return choices
}
