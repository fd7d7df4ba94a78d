//go:build !amd64 && !arm64

package sandbox

// With no table of its calls, an architecture runs at level None.
const (
	nativeArch    = 0
	nativeMachine = 0
)

func (*handlerTable) addArchitecture() {}
