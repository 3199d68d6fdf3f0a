package cluster_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

// subjectVariable makes this binary the subject: a program with a cluster, which a test watches from outside.
// Its value names the subject's disk.
const subjectVariable = "CLUSTER_TEST_SUBJECT"

// bed is nil but in the subject.
var bed *cluster.Cluster

func TestMain(m *testing.M) {
	if os.Getenv(subjectVariable) == "" {
		os.Exit(m.Run())
	}
	os.Exit(cluster.Run(cluster.Options{}, func(c *cluster.Cluster) int {
		bed = c
		return m.Run()
	}))
}

func subjectCommand(t *testing.T, disk string, flags ...string) *exec.Cmd {
	subject := exec.CommandContext(t.Context(), os.Args[0], flags...)
	subject.Env = append(os.Environ(), subjectVariable+"="+disk)
	subject.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return subject
}
