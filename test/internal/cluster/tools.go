package cluster

import (
	"fmt"
	"os/exec"
)

func findTools() error {
	for _, name := range []string{"kube-apiserver", "kubelet", "kubectl", "helm", "containerd", "nginx", "busybox"} {
		if _, err := exec.LookPath(name); err != nil {
			return fmt.Errorf("%w; make tools installs it", err)
		}
	}
	return nil
}
