package cluster_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

func TestNothingOutlivesTheProgram(t *testing.T) {
	if bed != nil {
		runAPodForEver(t, os.Getenv(subjectVariable))
	}
	t.Run("Ctrl-C", func(t *testing.T) {
		disk := fmt.Sprint("disk-of-", os.Getpid())
		subject := startSubject(t, disk)
		require.NotEmpty(t, loopsOn(disk))
		// A terminal signals the whole process group.
		requireAllEnd(t, subject, -subject.Process.Pid, syscall.SIGINT)
		cluster.Eventually(t, "the loop devices to go", func() error { return none(loopsOn(disk)) })
	})
	t.Run("kill -9", func(t *testing.T) {
		subject := startSubject(t, "none")
		requireAllEnd(t, subject, subject.Process.Pid, syscall.SIGKILL)
	})
}

func runAPodForEver(t *testing.T, disk string) {
	s := bed.Sandbox(t)
	pv := s.Volume("data")
	pod := cluster.Pod("sleeper", "sleep 9999", "data")
	if disk != "none" {
		file := filepath.Join(pv.Spec.HostPath.Path, disk)
		require.NoError(t, os.WriteFile(file, make([]byte, 1<<20), 0o600))
		// As a kubelet does, stack a second device on the first.
		for range 2 {
			file = strings.TrimSpace(bed.Nodes[0].Run(t, "losetup", "--find", "--show", file).OK())
		}
	}
	s.Bind(pv, "data")
	s.Create(pod)
	s.AwaitPod(pod, corev1.PodRunning)
	fmt.Println("running")
	<-t.Context().Done()
}

func startSubject(t *testing.T, disk string) *exec.Cmd {
	subject := subjectCommand(t, disk, "-test.run=^TestNothingOutlivesTheProgram$")
	subject.Stderr = t.Output()
	stdout, err := subject.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, subject.Start())
	for lines := bufio.NewScanner(stdout); lines.Scan(); t.Log(lines.Text()) {
		if lines.Text() == "running" {
			return subject
		}
	}
	t.Fatal("the cluster did not start:", subject.Wait())
	return nil
}

func requireAllEnd(t *testing.T, subject *exec.Cmd, target int, signal syscall.Signal) {
	processes := descendants(strconv.Itoa(subject.Process.Pid))
	assert.Subset(t, alive(processes), []string{"etcd", "kube-apiserver", "kubelet", "containerd", "sleep"})
	for pid := range processes {
		if cgroups := read("/proc/" + pid + "/cgroup"); cgroups != "" {
			require.Equal(t, read("/proc/self/cgroup"), cgroups, "a cgroup made for %s would be left", processes[pid])
		}
	}

	require.NoError(t, syscall.Kill(target, signal))
	require.Error(t, subject.Wait())

	// A mount namespace goes with its last process, so only this one's mounts remain to be checked.
	cluster.Eventually(t, "every process to end", func() error { return none(alive(processes)) })
	assert.NotRegexp(t, "testbed|/kubelet/pods/|sleeper", read("/proc/self/mountinfo"))
	assert.NoFileExists(t, cluster.Kubeconfig)
}

// descendants maps the ID of each process below pid to its name.
func descendants(pid string) map[string]string {
	children := map[string][]string{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, stat := range stats {
		id := filepath.Base(filepath.Dir(stat))
		if _, _, parent, ok := describe(id); ok {
			children[parent] = append(children[parent], id)
		}
	}
	found := map[string]string{}
	for queue := children[pid]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		found[queue[0]], _, _, _ = describe(queue[0])
	}
	return found
}

// alive names the processes that still run. A zombie does not: it only waits for the machine's init.
func alive(processes map[string]string) (names []string) {
	for pid, was := range processes {
		if name, state, _, ok := describe(pid); ok && name == was && state != "Z" {
			names = append(names, name)
		}
	}
	return names
}

func describe(pid string) (name, state, parent string, ok bool) {
	_, stat, _ := strings.Cut(read("/proc/"+pid+"/stat"), "(")
	end := strings.LastIndex(stat, ")")
	if end < 0 {
		return "", "", "", false
	}
	fields := strings.Fields(stat[end+1:])
	return stat[:end], fields[0], fields[1], true
}

// loopsOn lists the loop devices on a file. A device stays while another is stacked on it.
func loopsOn(name string) (loops []string) {
	files, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, file := range files {
		if strings.Contains(read(file), name) {
			loops = append(loops, file)
		}
	}
	return loops
}

func none(left []string) error {
	if len(left) > 0 {
		return fmt.Errorf("left: %q", left)
	}
	return nil
}

func read(file string) string {
	content, _ := os.ReadFile(file)
	return string(content)
}
