//go:build !linux

package server

func mappedAccounts() []*account { return nil }
