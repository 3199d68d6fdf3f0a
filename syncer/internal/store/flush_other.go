//go:build !linux

package store

import "os"

func (*tree) flushFileSystem() bool { return false }

// StartWriting does nothing on this system.
func StartWriting(*os.File, int64, int64) {}
