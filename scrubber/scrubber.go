// Package scrubber empties a directory or zeroes a block device, in one pass
// as the process's own identity. It follows no symlink and crosses no mount.
package scrubber

// Options are the settings of a pass. The zero value removes all that it can.
type Options struct {
	// Exclude holds globs, relative to the root, of paths to leave.
	Exclude []string
	// RootMode, if set, is the root's mode afterwards, as chmod takes it.
	RootMode *uint32
	// Share lets the pass leave its own directories open to other owners.
	Share bool
}
