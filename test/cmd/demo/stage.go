package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// stage narrates the demo. To the test cluster's helpers it stands in for a test,
// so a step that goes wrong ends the demo with the same explanation.
type stage struct {
	failed   bool
	cleanups []func()
}

// perform runs act, cleans up, and returns an exit code.
func perform(act func(*stage)) int {
	s := &stage{}
	s.contain(func() { act(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		s.contain(cleanup)
	}
	if s.failed {
		return 1
	}
	return 0
}

// contain gives f a goroutine for FailNow to end.
func (s *stage) contain(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (s *stage) Name() string     { return "demo" }
func (s *stage) Helper()          {}
func (s *stage) Failed() bool     { return s.failed }
func (s *stage) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *stage) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *stage) Errorf(format string, args ...any) {
	s.failed = true
	s.Logf(format, args...)
}

func (s *stage) FailNow() {
	s.failed = true
	runtime.Goexit()
}

func heading(title string) { fmt.Printf("\n%s\n%s\n", title, strings.Repeat("=", len(title))) }

func say(lines ...string) { fmt.Printf("\n%s\n", strings.Join(lines, "\n")) }

// show prints a command and what came of it.
func show(command, output string) {
	fmt.Println("  $", command)
	for line := range strings.Lines(output) {
		fmt.Println("   ", strings.TrimRight(line, "\n"))
	}
}

// run shows a command, and requires its exit code.
func (s *stage) run(cmd *exec.Cmd, code int) string {
	out, err := cmd.CombinedOutput()
	show(strings.Join(append([]string{filepath.Base(cmd.Args[0])}, cmd.Args[1:]...), " "), string(out))
	if cmd.ProcessState.ExitCode() != code {
		s.Errorf("That should have exited with %d: %v", code, err)
		s.FailNow()
	}
	return string(out)
}
