//go:build linux

package scrub

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const mysqlUID = 1000030000

// mysql is what a database leaves behind on OpenShift.
var mysql = []string{"ibdata1 0660 1000030000", ".hidden 0600 1000030000", "mysql/ 0700 1000030000", "mysql/user.frm 0660 1000030000"}

// tempDir is t.TempDir for every UID.
func tempDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "")
	require.NoError(tb, err)
	require.NoError(tb, os.Chmod(dir, 0o755))
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(dir)) })
	return dir
}

// volume makes a directory of root's with mode 0777, and fills it.
func volume(tb testing.TB, entries ...string) string {
	tb.Helper()
	dir := tempDir(tb)
	fill(tb, dir, "./ 0777 0")
	fill(tb, dir, entries...)
	return dir
}

// fill takes entries of the form "PATH MODE UID[:GID]". A directory's path ends in a slash.
func fill(tb testing.TB, dir string, entries ...string) {
	tb.Helper()
	for _, entry := range entries {
		var (
			name, owner string
			mode        uint32
		)
		_, err := fmt.Sscanf(entry, "%s %o %s", &name, &mode, &owner)
		require.NoError(tb, err, entry)
		path := filepath.Join(dir, name)
		if strings.HasSuffix(name, "/") {
			require.NoError(tb, os.MkdirAll(path, 0o700))
		} else {
			require.NoError(tb, os.WriteFile(path, []byte("secret"), 0o600))
		}
		ids := strings.Split(owner, ":")
		uid, _ := strconv.Atoi(ids[0])
		gid, _ := strconv.Atoi(ids[len(ids)-1])
		require.NoError(tb, os.Chown(path, uid, gid))
		require.NoError(tb, unix.Chmod(path, mode))
	}
}

// describe returns a tree in fill's form, root first.
func describe(tb testing.TB, dir string) (entries []string) {
	tb.Helper()
	require.NoError(tb, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		if entry.IsDir() {
			name += "/"
		}
		st := info.Sys().(*syscall.Stat_t)
		line := fmt.Sprintf("%s %04o %d", name, st.Mode&0o7777, st.Uid)
		if st.Gid != st.Uid {
			line += fmt.Sprintf(":%d", st.Gid)
		}
		entries = append(entries, line)
		return nil
	}))
	return entries
}

// makeFiles makes count files of size bytes in a new directory.
func makeFiles(tb testing.TB, dir string, count, size int) {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(dir, 0o755))
	parent, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	require.NoError(tb, err)
	defer unix.Close(parent)
	content := make([]byte, size)
	for i := range count {
		fd, err := unix.Openat(parent, "file-"+strconv.Itoa(i)+".dat", unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, 0o644)
		require.NoError(tb, err)
		_, err = unix.Write(fd, content)
		require.NoError(tb, err)
		require.NoError(tb, unix.Close(fd))
	}
}

func mount(tb testing.TB, source, target, kind string, flags uintptr, options string) {
	tb.Helper()
	require.NoError(tb, unix.Mount(source, target, kind, flags, options))
	tb.Cleanup(func() { require.NoError(tb, unix.Unmount(target, unix.MNT_DETACH)) })
}

// memoryVolume is an empty volume on a file system of its own, which takes its content with it.
func memoryVolume(tb testing.TB, options string) string {
	tb.Helper()
	dir := tempDir(tb)
	mount(tb, "tmpfs", dir, "tmpfs", 0, "mode=0777,"+options)
	return dir
}

// ext4Volume is a volume on a new file system, as it is after mkfs.
func ext4Volume(tb testing.TB, mkfsFlags ...string) string {
	tb.Helper()
	device, _ := loopDevice(tb, make([]byte, 8<<20))
	must(tb, "mkfs.ext4", append(mkfsFlags, "-q", device)...)
	dir := tempDir(tb)
	mount(tb, device, dir, "ext4", 0, "")
	return dir
}

// loopDevice returns a block device that holds content, and the file behind it. It goes with the process.
func loopDevice(tb testing.TB, content []byte) (device, backing string) {
	tb.Helper()
	dir := tempDir(tb)
	backing = filepath.Join(dir, "backing")
	require.NoError(tb, os.WriteFile(backing, content, 0o600))
	file, control := openRW(tb, backing), openRW(tb, "/dev/loop-control")
	for {
		n, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		require.NoError(tb, err)
		loop := openRW(tb, "/dev/loop"+strconv.Itoa(n))
		err = unix.IoctlLoopConfigure(int(loop.Fd()), &unix.LoopConfig{Fd: uint32(file.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}})
		if err == unix.EBUSY {
			continue // Another test took it first.
		}
		require.NoError(tb, err)
		// A node of our own, so that a test can give it any owner.
		var st unix.Stat_t
		require.NoError(tb, unix.Fstat(int(loop.Fd()), &st))
		device = filepath.Join(memoryVolume(tb, ""), "device")
		require.NoError(tb, unix.Mknod(device, unix.S_IFBLK|0o600, int(st.Rdev)))
		return device, backing
	}
}

func openRW(tb testing.TB, path string) *os.File {
	tb.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = file.Close() })
	return file
}

func must(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(tb, err, "%s %v: %s", name, args, out)
	return string(out)
}
