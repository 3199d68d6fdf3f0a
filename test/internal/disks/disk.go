package disks

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/csinode"
)

// Faults are the ways in which one disk misbehaves. The zero value is a good disk.
type Faults struct {
	csinode.Faults
	// AttachError and DetachError fail every attach or detach.
	AttachError, DetachError error
	// FullNode is a node that can take no more disks.
	FullNode string
	// SlowDetach holds back the answer to a detach for as long as it is set.
	SlowDetach bool
	// Forgetful reports a detach as done, and leaves the disk attached.
	Forgetful bool
	// Lingering reports a detach as done, but goes on with it for as long as it is set.
	Lingering bool
}

// Disk is an ext4 disk that attaches to one machine at a time.
type Disk struct {
	// PV describes a retained ReadWriteOnce volume on the disk, with a class of its own.
	PV *corev1.PersistentVolume
	// Dir shows the disk's files to the test process, wherever the disk is attached.
	Dir string

	handle string
	bus    csinode.Bus
	medium *medium
	fail   func(error)

	mu        sync.Mutex
	changed   *sync.Cond
	faults    Faults
	machine   string
	detaching bool
	history   []string
	refusals  int
}

// Set replaces the disk's faults.
func (d *Disk) Set(faults Faults) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.faults = faults
	d.changed.Broadcast()
	d.fail(d.bus.SetFaults(d.handle, faults.Faults))
}

// AttachedTo reports whether the disk really is attached to node, whatever Kubernetes believes.
func (d *Disk) AttachedTo(node string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.machine == csinode.MachineID(node)
}

// History lists the machines that the disk has been attached to, in order.
func (d *Disk) History() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.history)
}

// Refusals counts the attaches that have failed.
func (d *Disk) Refusals() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.refusals
}

// attach is ControllerPublishVolume.
func (d *Disk) attach(machine string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.detaching && !d.faults.Lingering {
		d.unplug()
	}
	if err := d.refusal(machine); err != nil {
		d.refusals++
		return err
	}
	if d.machine == machine {
		return nil
	}
	d.machine, d.history = machine, append(d.history, machine)
	return os.Symlink(d.medium.device.Name(), d.bus.Device(d.handle, machine))
}

// refusal words its errors as Azure does.
func (d *Disk) refusal(machine string) error {
	switch {
	case d.faults.AttachError != nil:
		return d.faults.AttachError
	case d.detaching:
		return status.Errorf(codes.Internal, "AttachDiskWhileBeingDetached: Cannot attach data disk '%s' to VM '%s' because the disk is currently being detached", d.handle, machine)
	case d.machine != "" && d.machine != machine:
		return status.Errorf(codes.FailedPrecondition, "Disk %s is attached to VM /subscriptions/test/virtualMachines/%s.", d.handle, d.machine)
	case machine == csinode.MachineID(d.faults.FullNode):
		return status.Errorf(codes.ResourceExhausted, "%s has the maximum number of data disks", machine)
	}
	return nil
}

// detach is ControllerUnpublishVolume, for which a disk that is elsewhere counts as detached.
func (d *Disk) detach(machine string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.faults.SlowDetach {
		d.changed.Wait()
	}
	switch {
	case d.faults.DetachError != nil:
		return d.faults.DetachError
	case d.machine != machine || d.faults.Forgetful:
	case d.faults.Lingering:
		d.detaching = true
	default:
		d.unplug()
	}
	return nil
}

func (d *Disk) unplug() {
	_ = os.Remove(d.bus.Device(d.handle, d.machine)) // A link that stays fails the next attach.
	d.machine, d.detaching = "", false
}

func missing(handle string) error {
	return status.Error(codes.NotFound, fmt.Sprintf("InvalidVolume.NotFound: The volume '%s' does not exist", handle))
}
