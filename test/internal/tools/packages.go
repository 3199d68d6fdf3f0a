package tools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// fromDebian installs the tools that are Debian's, but for those to unpack.
func (in installer) fromDebian(missing []tool) error {
	var all, install []string
	for _, t := range missing {
		if t.debian != "" && !slices.Contains(all, t.debian) {
			all = append(all, t.debian)
			if !t.unpack {
				install = append(install, t.debian)
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		return fmt.Errorf("run this as root on Debian, or install what Debian calls %s", strings.Join(all, ", "))
	}
	// One unreachable source fails the update. If it is one that matters, the next step says so.
	_ = run("", "apt-get", "update")
	if len(install) == 0 {
		return nil
	}
	fmt.Fprintln(in.log, "Installing on this machine, from Debian:", strings.Join(install, " "))
	return run("", "apt-get", append([]string{"install", "--yes", "--no-install-recommends", "--no-remove"}, install...)...)
}

func (in installer) unpackDebian(t tool) error {
	fmt.Fprintf(in.log, "Unpacking Debian's %s into %s\n", t.debian, in.home(t))
	dir, err := os.MkdirTemp("", "pvkeeper-tools")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.MkdirAll(in.home(t), 0o755), run(dir, "apt-get", "download", t.debian)); err != nil {
		return err
	}
	debs, _ := filepath.Glob(filepath.Join(dir, "*.deb"))
	return run("", "dpkg", slices.Concat([]string{"--extract"}, debs, []string{in.home(t)})...)
}

func condaClient() string {
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(client); err == nil {
			return client
		}
	}
	return ""
}

func (in installer) fromConda(client string, t tool) error {
	fmt.Fprintf(in.log, "Installing conda-forge's %s into %s\n", t.conda, in.home(t))
	// An interrupted installation leaves a directory that the client refuses.
	if err := os.RemoveAll(in.home(t)); err != nil {
		return err
	}
	return run("", client, "create", "--yes", "--quiet", "--prefix", in.home(t), "--override-channels", "--channel", "conda-forge", t.conda)
}

// run shows a command's output only when it fails.
func run(dir, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
