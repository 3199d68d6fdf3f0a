package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// roleVariable tells a program that was run again whether it is the hub, or else which node.
const (
	roleVariable = "PVKEEPER_TESTBED_ROLE"
	hubRole      = "hub"
)

const privateNamespaces = unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC

// The hub holds the address of the "kubernetes" Service, so pods reach the API without kube-proxy.
const hubNetwork = `link set lo up
address add ` + apiServiceIP + `/32 dev lo
link add br0 address 02:00:00:00:00:01 type bridge
address add ` + HubIP + `/24 dev br0
link set br0 up`

// Possible says why no cluster can start here, if none can.
func Possible() error {
	if os.Geteuid() != 0 {
		return errors.New("a cluster needs root")
	}
	probe := exec.CommandContext(context.Background(), "true")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: privateNamespaces}
	if err := probe.Run(); err != nil {
		return fmt.Errorf("a cluster needs the right to make namespaces: %w", err)
	}
	return nil
}

// again returns the command that runs this program as the first process of new namespaces.
func again(ctx context.Context, role string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = os.Args
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: privateNamespaces}
	return cmd
}

// runHub returns once the hub has ended, and with it every process and mount of the cluster.
func runHub() (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	memory, err := newMemory()
	if err != nil {
		return 0, err
	}
	defer releaseMemory(memory)

	// Pdeathsig fires when the starting thread ends, so keep that thread.
	runtime.LockOSThread()
	hub := again(ctx, hubRole)
	hub.Stdout, hub.Stderr = os.Stdout, os.Stderr
	hub.ExtraFiles = []*os.File{memory}
	hub.SysProcAttr.Pdeathsig = unix.SIGKILL

	err = hub.Run()
	if ctx.Err() != nil {
		return 0, errors.New("interrupted")
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

type mount struct {
	source, target, fstype string
	flags                  uintptr
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := unix.Mount(m.source, m.target, m.fstype, m.flags, ""); err != nil {
			return fmt.Errorf("mount %s: %w", m.target, err)
		}
	}
	return nil
}

func furnishHub() error {
	// The machine sees none of the hub's mounts, and the nodes see all of them.
	err := mountAll(
		mount{target: "/", flags: unix.MS_REC | unix.MS_PRIVATE},
		mount{source: "proc", target: "/proc", fstype: "proc"},
		mount{target: "/", flags: unix.MS_REC | unix.MS_SHARED},
	)
	if err != nil {
		return err
	}
	// A new /run also hides the sockets of the machine's own daemons.
	if err := mountMemory("/run"); err != nil {
		return err
	}
	return errors.Join(
		makeDirs(state("log"), state("images"), state("host"), state("tmp")),
		os.Chmod(state("tmp"), os.ModeSticky|0o777),
		os.Setenv("TMPDIR", state("tmp")),
		os.Setenv("KUBECONFIG", Kubeconfig),
		os.Setenv("KUBECACHEDIR", state("kubecache")),
		os.Setenv("no_proxy", "*"),
		os.Setenv("NO_PROXY", "*"),
		configureNetwork(hubNetwork),
	)
}

// configureNetwork runs lines of ip(8) commands, and makes this network namespace a router.
func configureNetwork(script string) error {
	ip := exec.CommandContext(context.Background(), "ip", "-batch", "-")
	ip.Stdin = strings.NewReader(script + "\n")
	if out, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}

func makeDirs(dirs ...string) error {
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}
