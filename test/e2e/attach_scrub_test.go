package e2e

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/disks"
)

// newUsedDisk returns a disk that has opted in to scrubbing, and holds a tenant's file.
func newUsedDisk(t *testing.T) *diskBed {
	t.Helper()
	b := newDiskBed(t, func(pv *corev1.PersistentVolume) { pv.Annotations = map[string]string{"pvkeeper.io/scrub": "auto"} })
	require.NoError(t, os.WriteFile(b.disk.Dir+"secret", []byte("the tenant's"), 0o600))
	return b
}

// awaitScrubState returns the PV's message once it shows that state and reason.
func (b *diskBed) awaitScrubState(state, reason string) string {
	b.t.Helper()
	pv := b.disk.PV
	b.Await(pv, "to be "+state+" for "+reason, func() bool {
		return pv.Labels["pvkeeper.io/state"] == state && pv.Annotations["pvkeeper.io/reason"] == reason
	})
	return pv.Annotations["pvkeeper.io/message"]
}

// requireUntouched holds that the volume has not even been borrowed.
func (b *diskBed) requireUntouched() {
	b.t.Helper()
	b.Get(b.disk.PV)
	require.Equal(b.t, b.claim.UID, b.disk.PV.Spec.ClaimRef.UID)
	require.FileExists(b.t, b.disk.Dir+"secret")
}

func (b *diskBed) awaitScrubbed() {
	b.t.Helper()
	b.Await(b.disk.PV, "to be available", func() bool { return b.disk.PV.Status.Phase == corev1.VolumeAvailable })
	assert.NoFileExists(b.t, b.disk.Dir+"secret")
}

func TestScrubWaitsForASlowAndThenFailingDetach(t *testing.T) {
	t.Parallel()
	b := newUsedDisk(t)
	b.disk.Set(disks.Faults{SlowDetach: true})
	b.Delete(b.runOn("tenant", "node1"), b.claim)

	b.awaitDetaching("node1")
	assert.Contains(t, b.awaitScrubState("Waiting", "Detaching"), "node1")
	b.requireUntouched()

	b.disk.Set(disks.Faults{DetachError: errors.New("the array is offline")})
	assert.Contains(t, b.awaitScrubState("Waiting", "DetachFailing"), "the array is offline")
	b.requireUntouched()

	b.disk.Set(disks.Faults{})
	b.awaitScrubbed()
}

func TestScrubRetriesAnAttachThatFailsAtFirst(t *testing.T) {
	t.Parallel()
	b := newUsedDisk(t)
	b.disk.Set(disks.Faults{AttachError: errors.New("Invalid volume: the current status is reserved")})
	b.Delete(b.claim)

	assert.Contains(t, b.awaitScrubState("Scrubbing", "BackendBusy"), "current status is reserved")
	b.disk.Set(disks.Faults{})

	b.awaitScrubbed()
}

func TestScrubOfAMissingDiskStallsWithItsName(t *testing.T) {
	t.Parallel()
	b := newUsedDisk(t)
	b.disk.Set(disks.Faults{AttachError: errors.New("InvalidVolume.NotFound: The volume 'vol-1' does not exist.")})
	b.Delete(b.claim)

	assert.Contains(t, b.awaitScrubState("Blocked", "DiskMissing"), "vol-1")

	assert.NotNil(t, b.disk.PV.Spec.ClaimRef)
	b.Pvkeeper("recycle", b.disk.PV.Name, "--cancel", "--yes").OK()
}

// This test cuts a node's power, so it is not parallel.
func TestScrubWaitsForADeadNodeUntilItIsOutOfService(t *testing.T) {
	b := newUsedDisk(t)
	dead, alive := b.nodesByRecycler()
	tenant := b.runOn("tenant", dead.Name)
	t.Cleanup(func() { bed.AwaitControllers(t) })
	dead.PowerOff(t)
	dead.MarkUnreachable(t)

	b.Delete(tenant)
	next := b.startOn("next", alive.Name)
	f := b.awaitFinding("HolderNodeDown", "proven", "next")
	assert.Contains(t, f.Remedy, "powered off")
	assert.Contains(t, b.Pvkeeper("doctor", "--fix", "--yes", "--detach-from", dead.Name).Exits(3).Stdout, "no safe automatic fix")

	// Force is what an impatient administrator uses, and it proves nothing about the disk.
	require.NoError(t, b.Client.Delete(context.Background(), tenant, client.GracePeriodSeconds(0)))
	b.Delete(next, b.claim)
	assert.Contains(t, b.awaitScrubState("Waiting", "HolderNodeDown"), f.Command)
	b.requireUntouched()
	require.True(t, b.disk.AttachedTo(dead.Name))

	b.Kubectl(strings.Fields(f.Command)[1:]...).OK()
	t.Cleanup(func() { b.Kubectl("taint", "node", dead.Name, corev1.TaintNodeOutOfService+"-").OK() })
	b.awaitScrubbed()
}

func (b *diskBed) nodesByRecycler() (without, with *cluster.Node) {
	b.t.Helper()
	var pods corev1.PodList
	require.NoError(b.t, b.Client.List(context.Background(), &pods, client.InNamespace(cluster.SystemNamespace)))
	if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return strings.HasPrefix(pod.Name, "pvkeeper-recycler-") && pod.DeletionTimestamp == nil && pod.Spec.NodeName == b.Nodes[0].Name
	}) {
		return b.Nodes[1], b.Nodes[0]
	}
	return b.Nodes[0], b.Nodes[1]
}
