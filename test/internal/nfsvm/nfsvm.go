//go:build linux

// Package nfsvm runs a command beside a real NFS server and client, on any
// Debian host: in an emulated machine with Debian's kernel and no network device.
package nfsvm

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// In the machine, Export is served with root_squash, and mounted once for each protocol version.
const (
	Export  = "/export"
	MountV3 = "/nfs3"
	MountV4 = "/nfs4"
)

const timeout = 15 * time.Minute

//go:embed init.sh
var initScript string

// Inside reports whether the caller runs in the machine.
func Inside() bool { return os.Getenv("NFSVM") != "" }

// Run runs a shell command as root in a new machine, and returns its output.
// Programs maps names in the machine's /bin to static programs on the host.
func Run(ctx context.Context, programs map[string]string, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "nfsvm-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)

	k, err := debianKernel(ctx)
	if err != nil {
		return "", err
	}
	initrd := filepath.Join(dir, "initrd")
	if err := writeInitrd(ctx, initrd, k, programs, command); err != nil {
		return "", err
	}
	// Emulated, because a host that is itself a guest may offer a KVM that does not work.
	console, err := output(ctx, dir, "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "1536",
		"-nic", "none", "-nographic", "-no-reboot", "-kernel", k.image(), "-initrd", initrd,
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check",
		"-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on")
	if err != nil {
		return "", err
	}
	console = strings.ReplaceAll(console, "\r", "")
	if _, after, booted := strings.Cut(console, "nfsvm: booted\n"); booted {
		console = after
	}
	if !strings.Contains(console, "nfsvm: exit status 0\n") {
		return console, errors.New("the command failed in the NFS machine")
	}
	return console, nil
}

func writeInitrd(ctx context.Context, initrd string, k kernel, programs map[string]string, command string) error {
	root := initrd + ".d"
	modules, err := k.modules(ctx, "nfsd", "nfsv3", "nfsv4", "9p", "9pnet_virtio", "virtio_pci")
	if err != nil {
		return err
	}
	copies := map[string]string{"bin/busybox": "/bin/busybox"}
	for _, name := range []string{"netconfig", "protocols", "services"} {
		copies["etc/"+name] = "/etc/" + name
	}
	for i, module := range modules {
		copies[fmt.Sprintf("modules/%03d.ko", i)] = module
	}
	for name, path := range programs {
		copies["bin/"+name] = path
	}
	files := map[string][]byte{"init": []byte(initScript), "command": []byte(command)}
	for name, path := range copies {
		if files[name], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755)); err != nil {
			return err
		}
	}
	_, err = output(ctx, root, "sh", "-c", `chmod -R a+rX . && find . | cpio -o -H newc --quiet -O "$0"`, initrd)
	return err
}

func output(ctx context.Context, dir, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return string(out), nil
}
