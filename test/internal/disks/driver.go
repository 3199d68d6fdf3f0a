// Package disks gives the test cluster attachable disks: a storage system, and a
// CSI driver whose attacher runs in the test process. Kubernetes' own
// attach/detach controller and kubelets do the rest.
package disks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/csinode"
	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

// Driver is the installed driver and the disks that it knows.
type Driver struct {
	bus   csinode.Bus
	disks sync.Map // by handle
}

// Install starts the driver, for as long as the cluster lives. Every node must be on.
func Install(c *cluster.Cluster) (*Driver, error) {
	plugin, err := repo.Build("test/cmd/csinode")
	if err != nil {
		return nil, err
	}
	bus, err := os.MkdirTemp("", "disks")
	if err != nil {
		return nil, err
	}
	d := &Driver{bus: csinode.Bus(bus)}
	errs := []error{c.Client.Create(context.Background(), &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: csinode.DriverName}})}
	for _, node := range c.Nodes {
		errs = append(errs, node.StartDaemon(plugin, "--node", node.Name, "--kubelet-dir", cluster.KubeletDir, "--bus", bus))
	}
	return d, errors.Join(append(errs, startAttacher(c.Config, d))...)
}

// NewDisk makes an empty disk that lasts until the end of the test. It does not create the disk's PV.
func (d *Driver) NewDisk(t cluster.T, s *cluster.Sandbox, name string) *Disk {
	t.Helper()
	for _, node := range s.Nodes {
		csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
		s.Await(csiNode, "to have the driver", func() bool { return machineOf(csiNode) != "" })
	}
	handle := s.Name(name)
	medium, err := newMedium(filepath.Join(string(d.bus), handle+".img"))
	require.NoError(t, err)

	disk := &Disk{
		PV: s.Volume(name), Dir: fmt.Sprintf("/proc/self/fd/%d/", medium.root.Fd()),
		handle: handle, bus: d.bus, medium: medium, fail: func(err error) { require.NoError(t, err) },
	}
	disk.changed = sync.NewCond(&disk.mu)
	disk.PV.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	disk.PV.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{
		CSI: &corev1.CSIPersistentVolumeSource{Driver: csinode.DriverName, VolumeHandle: handle, FSType: "ext4"},
	}
	d.disks.Store(handle, disk)
	t.Cleanup(func() {
		disk.Set(Faults{})
		d.disks.Delete(handle)
		disk.mu.Lock()
		defer disk.mu.Unlock()
		// The device's number may soon be another disk's.
		disk.faults.AttachError = missing(handle)
		disk.unplug()
		require.NoError(t, medium.close())
	})
	return disk
}

func (d *Driver) attach(handle, machine string) error {
	if disk, ok := d.disks.Load(handle); ok {
		return disk.(*Disk).attach(machine)
	}
	return missing(handle)
}

func (d *Driver) detach(handle, machine string) error {
	if disk, ok := d.disks.Load(handle); ok {
		return disk.(*Disk).detach(machine)
	}
	return nil
}

func machineOf(node *storagev1.CSINode) string {
	i := slices.IndexFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == csinode.DriverName })
	if i < 0 {
		return ""
	}
	return node.Spec.Drivers[i].NodeID
}
