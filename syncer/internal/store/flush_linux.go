package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// flushFileSystem reports whether it worked. An error may be about anyone's file, so the caller then flushes its own.
func (t *tree) flushFileSystem() bool {
	dir, err := t.open(".", os.O_RDONLY)
	if err != nil {
		return false
	}
	defer func() { _ = dir.Close() }()
	return unix.Syncfs(int(dir.Fd())) == nil
}
