workspace(name = "assay")

load("//bazel:go_module.bzl", "go_module")

# The copy inside Bazel 7; Debian's bazel-platforms has no //host.
local_repository(
    name = "platforms",
    path = __embedded_dir__ + "/platforms",
)

go_module(
    name = "io_bazel_rules_go",
    module = "github.com/bazelbuild/rules_go@v0.57.0",
    sum = "h1:qBFxjy29iJg22xWlu5A3mNwrXtCHiEnHcIt91SsiFGU=",
)

go_module(
    name = "bazel_gazelle",
    module = "github.com/bazelbuild/bazel-gazelle@v0.47.0",
    sum = "h1:g3Rr1ZbkC1Pk20aOgBITxSD/efS1WbaSty5jC786Z3Q=",
    vendor = True,
)

load("@bazel_gazelle//:deps.bzl", "gazelle_dependencies")
load("@io_bazel_rules_go//go:deps.bzl", "go_register_toolchains", "go_rules_dependencies")
load("//bazel:deps.bzl", "go_dependencies")

# gazelle:repository_macro bazel/deps.bzl%go_dependencies
go_dependencies()

go_rules_dependencies()

go_register_toolchains(version = "host")

gazelle_dependencies()
