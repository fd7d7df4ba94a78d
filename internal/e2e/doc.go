// Package e2e has only tests. They drive the real binary, with real toolchains.
//
// Each file in testdata/script is a testscript scenario. Each file in
// testdata/cases is a small module, an edit and what must happen after it; its
// header lines are described in cases_test.go.
package e2e
