package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

// These tests hold the cluster itself to what the others take for granted.

func TestBedSharesAVolumeBetweenNodes(t *testing.T) {
	t.Parallel()
	s := bed.Sandbox(t)
	pv := s.Volume("shared")
	s.Bind(pv, "data")

	writer := cluster.Pod("writer", "echo hello > /mnt/data/index.html", "data")
	writer.Spec.NodeName = bed.Nodes[0].Name
	server := cluster.Pod("server", "exec nginx -g 'daemon off;'", "data")
	server.Spec.NodeName = bed.Nodes[1].Name
	server.Spec.Containers[0].Image = cluster.NginxImage
	server.Spec.Containers[0].VolumeMounts[0].MountPath = "/usr/share/nginx/html"
	s.Create(writer, server)
	s.AwaitPod(writer, corev1.PodSucceeded)
	s.AwaitPod(server, corev1.PodRunning)

	assert.Equal(t, "hello\n", s.Page(server, "/"))
	assert.FileExists(t, filepath.Join(pv.Spec.HostPath.Path, "index.html"))
}

func TestBedGivesAServiceAccountOnlyItsOwnRights(t *testing.T) {
	t.Parallel()
	s := bed.Sandbox(t)
	s.Kubectl("get", "pods").OK()
	assert.Contains(t, s.As(s.Namespace, "default").Kubectl("get", "pods").Exits(1).Stderr, "forbidden")
}

// Without this, the built-in recycler's failure on private directories would show nothing.
func TestBedsBuiltInRecyclerEmptiesAnOrdinaryVolume(t *testing.T) {
	t.Parallel()
	s := bed.Sandbox(t)
	pv := s.Volume("ordinary")
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRecycle
	claim := s.Bind(pv, "data")
	file := filepath.Join(pv.Spec.HostPath.Path, ".file")
	require.NoError(t, os.WriteFile(file, nil, 0o644))

	s.Delete(claim)
	s.Await(pv, "to be available", func() bool { return pv.Status.Phase == corev1.VolumeAvailable })
	assert.NoFileExists(t, file)
}

func TestBedHasNoRouteOut(t *testing.T) {
	t.Parallel()
	routes, err := os.ReadFile("/proc/net/route")
	require.NoError(t, err)
	assert.NotRegexp(t, `(?m)^\S+\t00000000\t`, string(routes))
}
