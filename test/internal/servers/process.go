// Package servers starts the real servers that pvkeeper syncs from. Each takes
// the address to listen on; port 0 picks a free one.
package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const startTimeout = 2 * time.Minute

// process is a server in a process group of its own.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// start runs cmd and waits until ready returns nil.
func start(cmd *exec.Cmd, log string, ready func(context.Context) error) (*process, error) {
	output, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = processAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Its log says more than its exit status.
		close(p.exited)
	}()
	if err := p.await(ready); err != nil {
		p.Stop()
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Path, err, p.Log())
	}
	return p, nil
}

func (p *process) await(ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop ends the server and waits for it.
func (p *process) Stop() {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		<-p.exited
	}
}

// Log returns what the server has printed.
func (p *process) Log() string {
	log, _ := os.ReadFile(p.log)
	return string(log)
}

// withPort replaces port 0 with one that is free.
func withPort(address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
