package detect

import "github.com/assay-build/assay/internal/toolchain/golang/gocmd"

// ToolchainVariable is the dimension of a matrix whose values go to toolchain.Request.Toolchain.
const ToolchainVariable = gocmd.ToolchainVariable
