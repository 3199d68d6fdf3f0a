package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/disks"
)

// These tests cordon a node, so they are not parallel.

// forgetDisk leaves the disk attached to node1, where Kubernetes knows nothing of it.
func (b *diskBed) forgetDisk() {
	b.t.Helper()
	b.disk.Set(disks.Faults{Forgetful: true})
	b.Delete(b.runOn("old", "node1"))
	b.until("no attachment", func() bool { return len(b.attachments()) == 0 })
	b.disk.Set(disks.Faults{})
	require.True(b.t, b.disk.AttachedTo("node1"))
	b.t.Cleanup(func() { b.Kubectl("uncordon", "node1").OK() })
}

func (b *diskBed) cordoned(name string) bool {
	b.t.Helper()
	node := nodeNamed(name)
	b.Get(node)
	return node.Spec.Unschedulable
}

var detachFromNode1 = []string{"doctor", "--fix", "--detach-from", "node1", "--yes"}

func TestDoctorDetachesAForgottenAttachment(t *testing.T) {
	b := newDiskBed(t)
	b.forgetDisk()
	pod := b.startOn("new", "node2")
	b.awaitFinding("ForgottenAttachment", "proven", "new")

	b.expireEvents()
	f := b.awaitFinding("ForgottenAttachment", "proven", "new")
	assert.Equal(t, "node1", f.HolderNode)
	assert.Contains(t, b.Pvkeeper("doctor", "--fix", "--yes").Exits(3).Stdout, "needs --detach-from")
	assert.Contains(t, b.Pvkeeper("doctor", "--fix", "--yes", "--detach-from", "node2").Exits(3).Stdout, "node1 has the disk, not node2")
	require.True(t, b.disk.AttachedTo("node1"))

	b.Pvkeeper(append(strings.Fields(f.Command)[1:], "--yes")...).OK()

	assert.True(t, b.disk.AttachedTo("node2"))
	assert.False(t, b.cordoned("node1"))
	assert.Len(t, b.attachments(), 1)
	b.AwaitPod(pod, corev1.PodRunning)
}

func TestDoctorLeavesTheNodeAsItWasWhenADetachGoesWrong(t *testing.T) {
	b := newDiskBed(t)
	b.forgetDisk()
	b.startOn("new", "node2")
	forgotten := func() { b.awaitFinding("ForgottenAttachment", "proven") }
	// midDetach signals doctor while the driver holds back its answer. That detach then does nothing.
	midDetach := func(signal os.Signal) *exec.Cmd {
		forgotten()
		b.disk.Set(disks.Faults{SlowDetach: true, Forgetful: true})
		cmd := b.Command("pvkeeper", detachFromNode1...)
		require.NoError(t, cmd.Start())
		b.awaitDetaching("node1")
		require.True(t, b.cordoned("node1"))
		require.NoError(t, cmd.Process.Signal(signal))
		require.Error(t, cmd.Wait())
		b.disk.Set(disks.Faults{Forgetful: true})
		b.until("the detach to end", func() bool { return len(b.attachments()) == 1 })
		return cmd
	}

	assert.Equal(t, 1, midDetach(os.Interrupt).ProcessState.ExitCode())
	assert.False(t, b.cordoned("node1"), "after an interruption")

	midDetach(os.Kill)
	assert.Contains(t, b.Pvkeeper("doctor").Stdout, "Node node1 is cordoned for a detach")
	forgotten()
	assert.Contains(t, b.Pvkeeper(append(detachFromNode1, "--timeout", "1s")...).Exits(1).Stderr, "fixing pv/")
	assert.False(t, b.cordoned("node1"), "after a kill, and a second run whose detach did nothing")

	b.Kubectl("annotate", "node", "node1", "pvkeeper.io/cordoned-for=a-cordon-that-was-lifted-by-hand").OK()
	b.Kubectl("cordon", "node1").OK()
	b.until("the detach to end", func() bool { return len(b.attachments()) == 1 })
	b.disk.Set(disks.Faults{})
	forgotten()
	b.Pvkeeper(detachFromNode1...).OK()
	assert.True(t, b.cordoned("node1"), "an administrator's cordon stays")
	assert.True(t, b.disk.AttachedTo("node2"))
}

func TestDoctorDoesNotDetachFromUnderAPodThatHasJustArrived(t *testing.T) {
	b := newDiskBed(t)
	b.forgetDisk()
	b.startOn("new", "node2")
	b.awaitFinding("ForgottenAttachment", "proven")

	output, code := b.answer("y", func(shown string) {
		assert.Contains(t, shown, "cordon node node1")
		intruder := b.podOn("intruder", "node1")
		intruder.Spec.NodeName = "node1"
		b.Create(intruder)
	}, "doctor", "--fix", "--detach-from", "node1")

	assert.Equal(t, 1, code)
	assert.Contains(t, output, "intruder on node node1 uses the volume")
	assert.True(t, b.disk.AttachedTo("node1"))
	assert.False(t, b.cordoned("node1"))
}
