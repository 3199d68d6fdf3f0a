// Package repo finds the source tree and builds its programs for the tests.
package repo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// BuildFlags are the Makefile's GOFLAGS. The same flags everywhere share Go's build cache.
const BuildFlags = "-buildvcs=false -trimpath -tags=disable_grpc_modules"

// root searches upwards from the working directory, as -trimpath hides where this file is.
var root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "pvkeeper")); err == nil {
			return dir
		}
	}
	panic(errors.Join(errors.New("run this inside pvkeeper's source tree"), err))
})

// Path returns the absolute path of a file of the source tree, or of the tree itself.
func Path(elem ...string) string {
	return filepath.Join(append([]string{root()}, elem...)...)
}

// Build compiles the main package in dir, a directory of the source tree, to a static
// program in bin/ and returns its path. Go leaves a program that is up to date alone.
func Build(dir string) (string, error) {
	program := Path("bin", filepath.Base(dir))
	unlock, err := lock(program + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()

	cmd := exec.CommandContext(context.Background(), "go", "build", "-ldflags", "-s -w", "-o", program, ".")
	cmd.Dir = Path(dir)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS="+BuildFlags)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", dir, err, out)
	}
	return program, nil
}

// BuildPvkeeper builds bin/pvkeeper, once in each process, and returns its path.
var BuildPvkeeper = sync.OnceValues(func() (string, error) { return Build("cmd/pvkeeper") })

// Pvkeeper is BuildPvkeeper for a test.
func Pvkeeper(tb testing.TB) string {
	tb.Helper()
	program, err := BuildPvkeeper()
	if err != nil {
		tb.Fatal(err)
	}
	return program
}
