package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// memoryFD is where the hub finds the file system for its /run: the first of exec's ExtraFiles.
const memoryFD = 3

// newMemory makes a tmpfs that is mounted nowhere. It lasts while the file is open or the hub has it mounted.
func newMemory() (*os.File, error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("fsopen tmpfs: %w", err)
	}
	defer unix.Close(config)
	if err := unix.FsconfigSetString(config, "mode", "755"); err != nil {
		return nil, err
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return nil, err
	}
	fd, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), "tmpfs"), err
}

func mountMemory(target string) error {
	defer unix.Close(memoryFD)
	if err := unix.MoveMount(memoryFD, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// releaseMemory detaches the loop devices that rest on the file system, which would outlive
// the namespaces: the tests' disks, and those that a kubelet stacks on a volume in Block mode.
func releaseMemory(memory *os.File) {
	defer memory.Close()
	var fs unix.Stat_t
	if unix.Fstat(int(memory.Fd()), &fs) != nil {
		return
	}
	disks := detachLoops(func(loop *unix.LoopInfo64) bool { return loop.Device == fs.Dev })
	detachLoops(func(loop *unix.LoopInfo64) bool { return slices.Contains(disks, loop.Rdevice) })
}

// detachLoops returns the numbers of the devices that it chose. One that is in use goes when its user has.
func detachLoops(chosen func(*unix.LoopInfo64) bool) (devices []uint64) {
	paths, _ := filepath.Glob("/dev/loop[0-9]*")
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		var node unix.Stat_t
		if loop, err := unix.IoctlLoopGetStatus64(fd); err == nil && chosen(loop) && unix.Fstat(fd, &node) == nil {
			devices = append(devices, node.Rdev)
			_ = unix.IoctlSetInt(fd, unix.LOOP_CLR_FD, 0)
		}
		_ = unix.Close(fd)
	}
	return devices
}
