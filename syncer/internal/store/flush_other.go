//go:build !linux

package store

func (*tree) flushFileSystem() bool { return false }
