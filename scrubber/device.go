package scrubber

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	chunkSize     = 4 << 20
	deviceWorkers = 4
)

func isBlockDevice(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeDevice }

// zero is a pass over a block device.
func (v *Volume) zero(ctx context.Context, opts Options, m *meter) (Report, error) {
	if len(opts.Exclude) > 0 || opts.DryRun != nil {
		return Report{}, errors.New("a block device is zeroed whole: it has no exclusions and no dry run")
	}
	access, err := deviceAccess(v.path)
	if err != nil {
		return Report{}, err
	}
	device, err := openDevice(v.path)
	switch {
	case errors.Is(err, unix.EACCES):
		left := locked(".", Lock{Access: access, Need: read | write}, fmt.Sprintf("%v: the device has mode %04o", unix.EACCES, access.Mode))
		return Report{Root: access, Locks: left.locks, BlockedTotal: 1, Blocked: left.blockers()}, nil
	case errors.Is(err, unix.EBUSY):
		left := blocked(".", access, Busy, unix.EBUSY.Error()+": the device is mounted or held")
		return Report{Root: access, BlockedTotal: 1, Blocked: left.blockers()}, nil
	case err != nil:
		return Report{}, err
	}
	defer func() { _ = device.Close() }() // Sync has had the last word.
	size, err := zeroDevice(ctx, device, opts.Workers, m)
	return Report{Clean: err == nil, Zeroed: size, Root: access, Blocked: []Blocker{}}, err
}

func deviceAccess(path string) (Access, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Access{}, err
	}
	if !isBlockDevice(info) {
		return Access{}, fmt.Errorf("%s is not a block device; leave out --block to empty a directory", path)
	}
	owner := info.Sys().(*syscall.Stat_t)
	return Access{UID: int64(owner.Uid), GID: int64(owner.Gid), Mode: uint32(info.Mode().Perm())}, nil
}

func zeroDevice(ctx context.Context, device *os.File, workers int, m *meter) (int64, error) {
	size, err := device.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	if size == 0 {
		return 0, fmt.Errorf("%s has no size; check that the disk is attached", device.Name())
	}
	if workers <= 0 {
		workers = deviceWorkers
	}
	z := zeroing{device: device, size: size, meter: m, zeros: make([]byte, chunkSize)}
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		group.Go(func() error { return z.work(ctx) })
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return size, device.Sync()
}

// zeroing hands out a device in chunks.
type zeroing struct {
	*meter
	device *os.File
	size   int64
	next   atomic.Int64
	zeros  []byte
}

func (z *zeroing) work(ctx context.Context) error {
	// Direct reads need an aligned buffer, which a mapping is.
	buf, err := unix.Mmap(-1, 0, chunkSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(buf) }()
	for ctx.Err() == nil {
		offset := z.next.Add(chunkSize) - chunkSize
		if offset >= z.size {
			return nil
		}
		length := min(chunkSize, z.size-offset)
		if err := z.chunk(buf[:length], offset); err != nil {
			return err
		}
		z.calls.Add(1)
		z.done.Add(length)
	}
	return context.Cause(ctx)
}

// chunk reads first, so that an interrupted pass resumes at reading speed
// with no checkpoint to trust, and a thin volume stays thin.
func (z *zeroing) chunk(buf []byte, offset int64) error {
	if blank, err := z.isBlank(buf, offset); blank && err == nil {
		return nil
	}
	if zeroRange(z.device, offset, int64(len(buf))) != nil {
		clear(buf)
		if _, err := z.device.WriteAt(buf, offset); err != nil {
			return err
		}
	}
	blank, err := z.isBlank(buf, offset)
	if err == nil && !blank {
		return fmt.Errorf("%s still has data near byte %d after it was zeroed; do not reuse the disk", z.device.Name(), offset)
	}
	return err
}

func (z *zeroing) isBlank(buf []byte, offset int64) (bool, error) {
	_, err := z.device.ReadAt(buf, offset)
	return bytes.Equal(buf, z.zeros[:len(buf)]), err
}
