//go:build linux

// Package scrub tests pvkeeper scrub from outside: with real UIDs, mounts, devices and NFS. It needs root.
package scrub

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

// programEnv marks the inner process, and names a pvkeeper that every UID may run.
const programEnv = "SCRUB_TEST_PVKEEPER"

var program = os.Getenv(programEnv)

func TestMain(m *testing.M) {
	if program != "" {
		os.Exit(m.Run())
	}
	var exit *exec.ExitError
	switch err := runIsolated(); {
	case errors.As(err, &exit):
		os.Exit(1)
	case err != nil:
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runIsolated runs the tests again in a mount namespace of their own, so that no mount outlives them.
func runIsolated() error {
	if os.Geteuid() != 0 {
		return errors.New("these tests need root")
	}
	built, err := repo.BuildPvkeeper()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pvkeeper-scrub-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	public := filepath.Join(dir, "pvkeeper")
	if err := errors.Join(os.Chmod(dir, 0o755), copyProgram(built, public)); err != nil {
		return err
	}

	runtime.LockOSThread() // Pdeathsig follows the thread.
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), programEnv+"="+public, "TMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

// copyProgram leaves the writing to cp: a descriptor of ours could leak into a fork, and make the copy "busy".
func copyProgram(from, to string) error {
	if out, err := exec.Command("install", "-D", "-m", "0755", from, to).CombinedOutput(); err != nil {
		return fmt.Errorf("copying %s: %w: %s", from, err, out)
	}
	return nil
}
