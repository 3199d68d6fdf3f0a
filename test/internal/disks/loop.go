package disks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

const diskSize = 32 << 20

// medium is an ext4 file system on a loop device. Only open files and mounts keep
// it alive, so it vanishes with the cluster's processes, however they end.
type medium struct {
	device *os.File
	// root is a mount that is attached to no directory: the test's own view of the files.
	root *os.File
}

func newMedium(path string) (*medium, error) {
	image, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	defer os.Remove(path)
	if err := image.Truncate(diskSize); err != nil {
		return nil, err
	}
	if out, err := exec.CommandContext(context.Background(), "mkfs.ext4", "-q", path).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("mkfs.ext4: %w\n%s", err, out)
	}
	device, err := openLoop(image)
	if err != nil {
		return nil, err
	}
	root, err := mountNowhere(device.Name())
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return &medium{device: device, root: root}, nil
}

func (m *medium) close() error { return errors.Join(m.root.Close(), m.device.Close()) }

func openLoop(image *os.File) (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		// EBUSY means that another test took this device first.
		if _ = device.Close(); !errors.Is(err, unix.EBUSY) {
			return nil, err
		}
	}
}

func mountNowhere(device string) (*os.File, error) {
	settings, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(settings)
	if err := errors.Join(unix.FsconfigSetString(settings, "source", device), unix.FsconfigCreate(settings)); err != nil {
		return nil, err
	}
	root, err := unix.Fsmount(settings, unix.FSMOUNT_CLOEXEC, 0)
	return os.NewFile(uintptr(root), device), err
}
