module github.com/assay-build/assay/assaytest

go 1.23
