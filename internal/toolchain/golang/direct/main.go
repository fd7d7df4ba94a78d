package direct

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// reporterPath is the generated package that holds the reporter of the probes.
const reporterPath = "+assay/hits"

// lists gives the type of each argument that testing.MainStart takes, in order.
var lists = []struct{ kind, element string }{
	{source.TestKind, "InternalTest"}, {source.BenchmarkKind, "InternalBenchmark"}, {source.FuzzKind, "InternalFuzzTarget"}, {source.ExampleKind, "InternalExample"},
}

// mainText returns a package main that does for the chosen member what the go command's
// would, and the paths that it imports.
func (s *session) mainText(members []*member) (text []byte, paths []string) {
	var head, variables, cases strings.Builder
	use := func(name, path string) {
		fmt.Fprintf(&head, "import %s %q\n", name, path)
		paths = append(paths, path)
	}
	for _, path := range []string{"os", "reflect", "testing", "testing/internal/testdeps"} {
		use("", path)
	}
	chosen := "0"
	if len(members) > 1 {
		chosen = "gate.Member"
		use("gate", gatePath)
	}
	if members[0].Probes {
		use("_", reporterPath)
	}
	if s.m.Options.Cover {
		use("", "internal/coverage/cfile")
		fmt.Fprintf(&variables, coverStart, s.coverMode())
	}
	for n, m := range members {
		elements, run := map[string]string{}, "os.Exit(m.Run())"
		// The tests inside the package come before the external ones.
		for _, i := range slices.SortedFunc(slices.Values(m.Root.Tops), func(a, b int) int { return len(s.unit(a).Path) - len(s.unit(b).Path) }) {
			name, used := fmt.Sprintf("p%d", i), false
			files, _ := s.m.Files(i) // Link has seen to the error.
			for _, file := range files {
				for _, e := range file.Entries {
					switch used = true; e.Kind {
					case source.MainKind:
						run = name + `.TestMain(m); os.Exit(int(reflect.ValueOf(m).Elem().FieldByName("exitCode").Int()))`
					case source.ExampleKind:
						elements[e.Kind] += fmt.Sprintf("{%q, %s.%s, %q, %t},\n", e.Name, name, e.Name, e.Output, e.Unordered)
					default:
						elements[e.Kind] += fmt.Sprintf("{%q, %s.%s},\n", e.Name, name, e.Name)
					}
				}
			}
			if !used {
				name = "_"
			}
			use(name, s.unit(i).Path)
		}
		fmt.Fprintf(&cases, "case %d:\ntestdeps.ModulePath, testdeps.ImportPath = %q, %q\n", n, s.unit(m.Root.Base).Module, m.Path)
		if s.m.Options.Cover {
			fmt.Fprintf(&cases, "testdeps.CoverSelectedPackages = []string{%q}\n", m.Path)
		}
		cases.WriteString("m := testing.MainStart(testdeps.TestDeps{}")
		for _, list := range lists {
			fmt.Fprintf(&variables, "var all%s%d = []testing.%s{\n%s}\n", list.kind, n, list.element, elements[list.kind])
			fmt.Fprintf(&cases, ", all%s%d", list.kind, n)
		}
		fmt.Fprintf(&cases, ")\n//line _testmain.go:1\n%s\n", run) // No neighbour moves this line.
	}
	return fmt.Appendf(nil, "package main\n%svar _ reflect.Kind\n%sfunc main() {\nswitch %s {\n%s}\n}\n", &head, &variables, chosen, &cases), paths
}

// coverStart takes the mode. The go command has the compiler add the last call.
const coverStart = `func init() {
	testdeps.CoverMode = %q
	testdeps.CoverSnapshotFunc = cfile.Snapshot
	testdeps.CoverProcessTestDirFunc = cfile.ProcessCoverTestDir
	testdeps.CoverMarkProfileEmittedFunc = cfile.MarkProfileEmitted
	cfile.InitHook(true)
}
`
