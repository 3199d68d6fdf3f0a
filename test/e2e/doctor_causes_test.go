package e2e

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/csinode"
	"github.com/pvkeeper/pvkeeper/test/internal/disks"
)

// Each scenario leaves the pod "stuck" in one cause, with the real scheduler's and kubelet's words.
func TestDoctorNamesTheCause(t *testing.T) {
	t.Parallel()
	withFaults := func(faults disks.Faults) func(*diskBed) {
		return func(b *diskBed) {
			b.disk.Set(faults)
			b.startOn("stuck", "node1")
		}
	}
	besideHolder := func(b *diskBed) {
		b.runOn("holder", "node2")
		b.startOn("stuck", "node1")
	}
	for cause, scenario := range map[string]struct {
		volume   func(*corev1.PersistentVolume)
		arrange  func(*diskBed)
		evidence string
	}{
		"SharedReadWriteOnce":   {arrange: besideHolder, evidence: "/holder holds the volume on node node2"},
		"ReadWriteOncePodTaken": {volume: onlyForOnePod, arrange: besideHolder, evidence: "pod holder has it"},
		"AttachLimit":           {arrange: withFaults(disks.Faults{FullNode: "node1"}), evidence: "ResourceExhausted"},
		"DeviceMissing":         {arrange: withFaults(disks.Faults{Faults: csinode.Faults{NoDeviceOn: "node1"}}), evidence: "Failed to find device path"},
		"MountFailing":          {arrange: withFaults(disks.Faults{Faults: csinode.Faults{MountError: "'fsck' found errors on device"}}), evidence: "fsck"},
		"DetachFailing": {evidence: "the array is offline", arrange: func(b *diskBed) {
			b.disk.Set(disks.Faults{DetachError: errors.New("the array is offline")})
			b.Delete(b.runOn("gone", "node2"))
			b.startOn("stuck", "node1")
			// After a failed detach, Kubernetes tries the attach all the same. Its error must not pass for a forgotten attachment.
			b.until("a refused attach", func() bool { return b.disk.Refusals() > 1 })
		}},
		"DiskMissing": {
			volume:  func(pv *corev1.PersistentVolume) { pv.Spec.CSI.VolumeHandle += "-deleted" },
			arrange: withFaults(disks.Faults{}), evidence: "InvalidVolume.NotFound",
		},
		"NoReachableNode": {
			volume: func(pv *corev1.PersistentVolume) {
				pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
					MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpExists}},
				}}}}
			},
			arrange: withFaults(disks.Faults{}), evidence: "allows 0 of",
		},
		"VolumeDeleting": {evidence: "the PV is being deleted", arrange: func(b *diskBed) {
			b.Delete(b.disk.PV)
			b.startOn("stuck", "node1")
		}},
		"DuplicateHandle": {evidence: "are the same disk", arrange: func(b *diskBed) {
			twin := b.Volume("twin")
			twin.Spec.PersistentVolumeSource, twin.Spec.AccessModes = b.disk.PV.Spec.PersistentVolumeSource, b.disk.PV.Spec.AccessModes
			b.Bind(twin, "twin")
			b.Create(cluster.Pod("stuck", "true", "data", "twin"))
		}},
		"ClaimMissing": {evidence: "claim typo does not exist", arrange: func(b *diskBed) { b.Create(cluster.Pod("stuck", "true", "typo")) }},
		"ConfigMissing": {evidence: `secret "keys" not found`, arrange: func(b *diskBed) {
			pod := cluster.Pod("stuck", "true", "keys")
			pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}
			b.Create(pod)
		}},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			b := newDiskBed(t, func(pv *corev1.PersistentVolume) {
				if scenario.volume != nil {
					scenario.volume(pv)
				}
			})
			scenario.arrange(b)
			f := b.awaitFinding(cause, "proven", "stuck")
			assert.Contains(t, f.evidence(), scenario.evidence)
			assert.Contains(t, f.Remedy, f.Command)
		})
	}
}

func TestDoctorIsQuietDuringANormalMove(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	quietUntilRunning := func(pod *corev1.Pod) {
		b.Await(pod, "to run", func() bool {
			require.Empty(t, b.doctor().Findings)
			return pod.Status.Phase == corev1.PodRunning
		})
	}
	old := b.startOn("old", "node1")
	quietUntilRunning(old)
	assert.Equal(t, "No pod is stuck on a volume in namespace "+b.Namespace+" (1 pod).\n", b.Pvkeeper("doctor").OK())

	b.disk.Set(disks.Faults{SlowDetach: true})
	b.Delete(old)
	moved := b.startOn("new", "node2")
	require.Empty(t, b.doctor().Findings)
	b.awaitDetaching("node1")
	b.AwaitGone(old)
	assert.Equal(t, doctorOutput{Findings: []doctorFinding{}, Unchecked: []string{}, Starting: []string{b.Namespace + "/new"}, Pods: 1}, b.doctor())
	b.disk.Set(disks.Faults{})
	quietUntilRunning(moved)
}

func TestDoctorGivesTheEvidenceOfAnUnrecognizedError(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	b.disk.Set(disks.Faults{AttachError: errors.New("gremlins\x1b[2J\nin the array")})
	b.startOn("stuck", "node1")

	b.awaitFinding("Unrecognized", "unknown")

	assert.Contains(t, b.Pvkeeper("doctor").Exits(3).Stdout, `gremlins\x1b[2J\nin the array`)
}

func TestDoctorWithRightsInOneNamespace(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	developer := b.asDeveloper()
	silent := *b
	silent.disk = b.newDisk("silent")
	silent.claim = b.Bind(silent.disk.PV, "silent")
	gone := silent.runOn("gone", "node1")
	b.deadlock(b.app())

	developer.awaitFinding("RolloutDeadlock", "proven", "deployment/app")
	assert.Equal(t, []string{"csidrivers", "csinodes", "nodes", "persistentvolumes", "volumeattachments", "other namespaces"}, developer.doctor("-A").Unchecked)
	assert.Contains(t, developer.Pvkeeper("doctor", "deployment/app", "--fix", "--yes").Exits(1).Stderr, "forbidden")
	assert.Contains(t, developer.Pvkeeper("doctor", "-n", cluster.SystemNamespace).Exits(1).Stderr, "no right to list pods")

	// Only the attachment shows a detach that hangs, and the developer cannot read that.
	silent.disk.Set(disks.Faults{SlowDetach: true})
	b.Delete(gone)
	silent.startOn("silent", "node2")
	b.expireEvents()
	early := developer.Pvkeeper("doctor", "silent").Stdout
	assert.NotContains(t, early, "No pod is stuck")
	assert.Contains(t, early, "Not checked, for lack of rights")
	assert.Contains(t, developer.awaitFinding("Unrecognized", "unknown", "silent").Remedy, "volumeattachments")
	developer.awaitFinding("RolloutDeadlock", "likely", "deployment/app")
}

// stuckOnFullNode deploys an app whose pod waits on node1, which is full.
func (b *diskBed) stuckOnFullNode() *appsv1.Deployment {
	b.t.Helper()
	b.disk.Set(disks.Faults{FullNode: "node1"})
	app := b.app()
	b.steerTo("node1")
	b.Create(app)
	b.awaitFinding("AttachLimit", "proven")
	return app
}

func TestDoctorEvictsAPodFromAFullNode(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	app := b.stuckOnFullNode()
	assert.Contains(t, b.Pvkeeper("doctor", "--fix", "--yes").Exits(3).Stdout, "could run on no other node")
	b.steerTo("node2")

	assert.Contains(t, b.Pvkeeper("doctor", "--fix", "--yes", "-o", "json").OK(), `"applied": true`)

	b.AwaitRollout(app)
	assert.Equal(t, []string{"vm-node2"}, b.disk.History())
}

func TestDoctorDoesNotEvictAPodThatHasJustStarted(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	b.stuckOnFullNode()
	b.steerTo("node1", "node2")
	var pod *corev1.Pod

	output, code := b.answer("y", func(string) {
		b.disk.Set(disks.Faults{})
		pod = b.appPod(corev1.PodRunning)
	}, "doctor", "--fix")

	assert.Equal(t, 1, code)
	assert.Contains(t, output, "has changed since it was examined")
	b.Get(pod)
	assert.Nil(t, pod.DeletionTimestamp)
}

func TestDoctorRefusesBadArguments(t *testing.T) {
	t.Parallel()
	s := bed.Sandbox(t)
	assert.Contains(t, s.Pvkeeper("doctor", "service/web").Exits(2).Stderr, "give POD, or KIND/NAME")
	assert.Contains(t, s.Pvkeeper("doctor", "pod/").Exits(2).Stderr, "give POD, or KIND/NAME")
	assert.Contains(t, s.Pvkeeper("doctor", "web", "-A").Exits(2).Stderr, "use -n")
	assert.Contains(t, s.Pvkeeper("doctor", "--detach-from", "node1").Exits(2).Stderr, "needs --fix")
	assert.Contains(t, s.Pvkeeper("doctor", "typo").Exits(1).Stderr, `pods "typo" not found`)
}
