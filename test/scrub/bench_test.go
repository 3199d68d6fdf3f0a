//go:build linux

package scrub

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var (
	repeats  = flag.Int("repeats", 3, "runs of each deleter, in turn; the median counts")
	fileSize = flag.Int("file-size", 0, "bytes in each file")
	peers    = flag.String("peers", "find,rm,RemoveAll", "deleters to compare with")
)

// deleters empty a directory, or remove it.
var deleters = map[string]func(b *testing.B, dir string){
	"pvkeeper":  func(b *testing.B, dir string) { run(b, scrub(dir)).exits(0) },
	"find":      func(b *testing.B, dir string) { must(b, "find", dir, "-mindepth", "1", "-delete") },
	"rm":        func(b *testing.B, dir string) { must(b, "rm", "-rf", dir) },
	"RemoveAll": func(b *testing.B, dir string) { require.NoError(b, os.RemoveAll(dir)) },
}

// shape is a tree of so many directories, with so many files in each.
type shape struct{ dirs, files int }

func (s shape) grow(b *testing.B, dir string) {
	if s.dirs == 1 {
		makeFiles(b, dir, s.files, *fileSize)
	} else {
		for i := range s.dirs {
			makeFiles(b, filepath.Join(dir, strconv.Itoa(i)), s.files, *fileSize)
		}
	}
	// Else the deleter would race the writeback of what was just made.
	fd, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	require.NoError(b, err)
	require.NoError(b, errors.Join(unix.Syncfs(fd), unix.Close(fd)))
}

func BenchmarkManyDirectories(b *testing.B) {
	dir := tempDir(b)
	compare(b, shape{1000, 200}, dir, dir)
}

func BenchmarkOneDirectory(b *testing.B) {
	dir := tempDir(b)
	compare(b, shape{1, 200_000}, dir, dir)
}

func BenchmarkSlowFileSystem(b *testing.B) {
	dir := memoryVolume(b, "")
	compare(b, shape{256, 40}, dir, mountFUSE(b, dir, time.Millisecond, nil))
}

// compare reports pvkeeper's time as a fraction of each peer's. Trees grow in base and are deleted through view.
func compare(b *testing.B, tree shape, base, view string) {
	names := append([]string{"pvkeeper"}, strings.Split(*peers, ",")...)
	seconds := map[string][]float64{}
	for range b.N * *repeats {
		for _, name := range names {
			require.Contains(b, deleters, name)
			tree.grow(b, filepath.Join(base, name))
			start := time.Now()
			deleters[name](b, filepath.Join(view, name))
			seconds[name] = append(seconds[name], time.Since(start).Seconds())
			left, _ := os.ReadDir(filepath.Join(base, name))
			require.Empty(b, left, name)
		}
	}
	for _, name := range names {
		b.Logf("%s: %.2f s", name, seconds[name])
	}
	ours := median(seconds["pvkeeper"])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "s")
	for _, name := range names[1:] {
		b.ReportMetric(ours/median(seconds[name]), "of-"+name)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkTwoMillionFiles reports the time for each file, relative to that in a tree a tenth of the size.
func BenchmarkTwoMillionFiles(b *testing.B) {
	for name, trees := range map[string][2]shape{
		"ManyDirectories": {{1000, 200}, {10_000, 200}},
		"OneDirectory":    {{1, 200_000}, {1, 2_000_000}},
	} {
		b.Run(name, func(b *testing.B) {
			small, _ := measure(b, trees[0])
			large, resident := measure(b, trees[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(large, "s")
			b.ReportMetric(large/small/10, "of-proportion")
			b.ReportMetric(resident, "MB-resident")
		})
	}
}

func measure(b *testing.B, tree shape) (seconds, megabytes float64) {
	dir := tempDir(b)
	tree.grow(b, dir)
	cmd := scrub(dir)
	start := time.Now()
	run(b, cmd).exits(0)
	return time.Since(start).Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}
