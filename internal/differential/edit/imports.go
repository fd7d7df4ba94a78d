package edit

import (
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/differential/tree"
)

// twinPackages have much the same names and behave differently.
var twinPackages = map[string]string{
	"text/template": "html/template", "html/template": "text/template",
	"crypto/md5": "crypto/sha1", "crypto/sha1": "crypto/md5", "encoding/base64": "encoding/base32",
}

// twinFunctions have the same signature in each package of standInPackages.
var twinFunctions = map[string]string{
	"HasPrefix": "HasSuffix", "HasSuffix": "HasPrefix", "Contains": "HasPrefix", "EqualFold": "Contains",
	"ToUpper": "ToLower", "ToLower": "ToUpper", "TrimSpace": "ToUpper", "Index": "LastIndex", "LastIndex": "Index",
	"Trim": "TrimLeft", "TrimLeft": "TrimRight", "TrimRight": "TrimLeft", "TrimPrefix": "TrimSuffix", "TrimSuffix": "TrimPrefix",
	"Split": "SplitAfter", "SplitN": "SplitAfterN", "IsSpace": "IsDigit", "IsLetter": "IsUpper",
}

var standInPackages = []string{"strings", "bytes", "unicode"}

// sideEffects are the bodies of packages that are imported only to run them.
var sideEffects = []string{
	"import \"time\"\n\nfunc init() { time.Local = time.FixedZone(\"edited\", 3600) }",
	"import \"strconv\"\n\nfunc init() { strconv.ErrSyntax = nil }",
	"import \"os\"\n\nvar _ = os.Chdir(\"..\")",
	"func init() { panic(\"edited\") }",
}

// imports changes what a qualifier stands for, or adds an import for its effect.
func imports(f *file) []choice {
	var choices []choice
	for _, s := range specs[*ast.ImportSpec](f, token.IMPORT) {
		imported, _ := strconv.Unquote(s.Path.Value)
		if s.Name != nil {
			continue
		}
		if twin, ok := twinPackages[imported]; ok {
			choices = append(choices, f.replace(s, path.Base(imported)+" "+strconv.Quote(twin)))
		}
		if slices.Contains(standInPackages, imported) {
			choices = append(choices, f.standIn(s, imported)...)
		}
	}
	if f.random.IntN(4) == 0 {
		end := f.syntax.Name.End()
		choices = append(choices, f.withPackage(end, end, "; import _ %q", "effect", pick(f.random, sideEffects...)))
	}
	return choices
}

// standIn offers to import a package that forwards every name the file uses,
// one of them to its twin.
func (f *file) standIn(s *ast.ImportSpec, imported string) []choice {
	used := map[string]bool{}
	for node := range ast.Preorder(f.syntax) {
		if selector, ok := node.(*ast.SelectorExpr); ok && f.source(selector.X) == imported {
			used[selector.Sel.Name] = true
		}
	}
	var choices []choice
	names := slices.Sorted(maps.Keys(used))
	for _, crossed := range names {
		if twinFunctions[crossed] == "" {
			continue
		}
		var code strings.Builder
		fmt.Fprintf(&code, "import %q\n\nvar %s = %s.%s\n", imported, crossed, imported, twinFunctions[crossed])
		for _, name := range names {
			keyword := "var"
			if slices.Contains([]string{"Builder", "Buffer", "Reader", "Replacer", "RangeTable"}, name) {
				keyword = "type"
			}
			if name != crossed {
				fmt.Fprintf(&code, "%s %s = %s.%s\n", keyword, name, imported, name)
			}
		}
		choices = append(choices, f.withPackage(s.Pos(), s.End(), "%q", imported, code.String()))
	}
	return choices
}

// withPackage offers to add a package to the module, and to splice in format
// with the package's import path.
func (f *file) withPackage(from, to token.Pos, format, name, code string) choice {
	dir := f.fresh()
	importing := f.splice(from, to, fmt.Sprintf(format, f.path()+"/"+dir))
	return choice{offset: importing.offset, what: "import a package with `" + brief(code) + "`", apply: func() tree.Tree {
		return importing.apply().With(dir+"/"+name+".go", "package "+name+"\n\n"+code+"\n")
	}}
}
