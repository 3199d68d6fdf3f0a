// Package recyclerpod tests deploy/recycler-pod.yaml. kube-controller-manager
// reads its template once, so this needs a cluster of its own.
package recyclerpod

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

var bed *cluster.Cluster

func TestMain(m *testing.M) {
	template := repo.Path("bin", "recycler-pod.yaml")
	if !cluster.Rerun() {
		if err := writeTemplate(template); err != nil {
			log.Fatal(err)
		}
	}
	options := cluster.Options{ControllerManagerFlags: []string{"--pv-recycler-pod-template-filepath-hostpath=" + template}}
	os.Exit(cluster.Run(options, func(c *cluster.Cluster) int {
		bed = c
		return m.Run()
	}))
}

func writeTemplate(path string) error {
	shipped, err := os.ReadFile(repo.Path("deploy", "recycler-pod.yaml"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, bytes.ReplaceAll(shipped, []byte("pvkeeper:dev"), []byte(cluster.PvkeeperImage)), 0o644)
}

func TestBuiltInRecyclerEmptiesPrivateDirectories(t *testing.T) {
	const owner = 1000030000
	s := bed.Sandbox(t)
	pv := s.Volume("data")
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRecycle
	claim := s.Bind(pv, "data")
	private := filepath.Join(pv.Spec.HostPath.Path, "mysql")
	require.NoError(t, os.Mkdir(private, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(private, "user.frm"), nil, 0o600))
	require.NoError(t, os.Chown(private, owner, owner))

	s.Delete(claim)
	s.Await(pv, "to be available", func() bool { return pv.Status.Phase == corev1.VolumeAvailable })
	left, err := os.ReadDir(pv.Spec.HostPath.Path)
	require.NoError(t, err)
	require.Empty(t, left)
}
