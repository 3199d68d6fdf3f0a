package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestRecycleZeroesABlockVolume(t *testing.T) {
	t.Parallel()
	const size = 8<<20 + 512
	v := newTenancy(t, "scrub=auto")
	image := filepath.Join(v.HostDir("image"), "disk")
	require.NoError(t, os.WriteFile(image, bytes.Repeat([]byte{0xa5}, size), 0o600))
	out, err := exec.Command("losetup", "--find", "--show", image).Output()
	require.NoError(t, err)
	device, err := os.Open(strings.TrimSpace(string(out)))
	require.NoError(t, err)
	defer device.Close()
	// A device that is open when it is detached goes with its last user, however the test ends.
	require.NoError(t, exec.Command("losetup", "--detach", device.Name()).Run())

	v.pv.Spec.HostPath, v.pv.Spec.Local = nil, &corev1.LocalVolumeSource{Path: device.Name()}
	v.pv.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	assert.EqualValues(t, size, v.bind().release().recycled().Zeroed)

	content, err := os.ReadFile(image)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(make([]byte, size), content), "the disk is not all zeros")
}
