package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// process is a daemon of the cluster. Its output goes to a log file of its name.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// command prepares a program to spend memory rather than processor time on garbage.
func command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Env = append(os.Environ(), "GOGC=300")
	return cmd
}

func startProcess(name string, cmd *exec.Cmd) (*process, error) {
	log, err := OpenLog(name)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// whileRunning ends a wait as soon as the process that it waits for has died.
func (p *process) whileRunning(check func() error) error {
	return poll(func() error {
		select {
		case <-p.done:
			return GiveUp(fmt.Errorf("%s ended: %s", p.cmd.Args[0], p.cmd.ProcessState))
		default:
			return check()
		}
	})
}

// OpenLog opens a log of the cluster. A failed test shows the lines of it that name its sandbox.
func OpenLog(name string) (*os.File, error) {
	return os.OpenFile(logFile(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
}

func logFile(name string) string { return state("log", name+".log") }

// daemonLogs returns the end of every daemon's log.
func daemonLogs() string {
	var all strings.Builder
	daemons, _ := filepath.Glob(logFile("*"))
	controllers, _ := filepath.Glob(podLogs(SystemNamespace))
	for _, log := range slices.Concat(daemons, controllers) {
		all.WriteString(tail(log, "", 12))
	}
	return all.String()
}

// tail returns, under a heading, the last lines of a file that contain word.
func tail(file, word string, count int) string {
	content, _ := os.ReadFile(file)
	lines := linesWith(string(content), word)
	if len(lines) == 0 {
		return ""
	}
	return "--- " + strings.TrimPrefix(file, stateDir+"/") + "\n" + strings.Join(lines[max(0, len(lines)-count):], "")
}

func linesWith(text, word string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return !strings.Contains(line, word) })
}
