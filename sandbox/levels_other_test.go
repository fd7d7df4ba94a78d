//go:build !linux

package sandbox

var allLevels = []Level{None}
