// Package csinode is the node side of the test cluster's CSI driver. Package disks is the rest.
package csinode

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"
)

// DriverName is the driver's name in PVs and VolumeAttachments.
const DriverName = "disks.test.pvkeeper.io"

// MachineID is the storage system's name for a node. As in a cloud, it is not the node's own.
func MachineID(node string) string { return "vm-" + node }

// Bus is a directory that the storage system and the nodes share.
type Bus string

// Device is where a disk's block device is while it is attached to a machine.
func (b Bus) Device(handle, machine string) string {
	return filepath.Join(string(b), handle+"@"+machine)
}

// Faults are the ways in which one disk misbehaves on the nodes.
type Faults struct {
	// NoDeviceOn is a node where the attached disk's device does not appear.
	NoDeviceOn string
	// MountError fails every mount.
	MountError string
	// ChownTime slows each change of a file's owner. It must be set when the disk is mounted.
	ChownTime time.Duration
}

func (b Bus) faultsFile(handle string) string { return filepath.Join(string(b), handle+".json") }

// SetFaults replaces a disk's faults.
func (b Bus) SetFaults(handle string, faults Faults) error {
	data, err := json.Marshal(faults)
	if err != nil {
		return err
	}
	file := b.faultsFile(handle)
	if err := os.WriteFile(file+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

func (b Bus) faults(handle string) (faults Faults) {
	if data, err := os.ReadFile(b.faultsFile(handle)); err == nil {
		_ = json.Unmarshal(data, &faults) // SetFaults wrote it whole.
	}
	return faults
}
