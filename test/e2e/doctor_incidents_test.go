package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/csinode"
	"github.com/pvkeeper/pvkeeper/test/internal/disks"
)

// deadlock rolls app so that its new pod, on node2, waits for the disk of its old one.
func (b *diskBed) deadlock(app *appsv1.Deployment) (old, stuck *corev1.Pod) {
	b.t.Helper()
	old = b.deploy(app, "node1")
	b.steerTo("node2")
	b.Update(app, func() { app.Spec.Template.Annotations = map[string]string{"release": "2"} })
	b.awaitEvent("FailedAttachVolume")
	return old, b.appPod(corev1.PodPending)
}

func TestDoctorEndsARolloutDeadlock(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	app := b.app()
	old, stuck := b.deadlock(app)

	b.expireEvents()
	f := b.awaitFinding("RolloutDeadlock", "proven", "deployment/app")
	assert.Equal(t, []string{b.Namespace, stuck.Name, b.disk.PV.Name, b.Namespace + "/" + old.Name, "node1"},
		[]string{f.Namespace, f.Pod, f.Volume, f.HolderPod, f.HolderNode})
	for _, scope := range [][]string{{stuck.Name}, {"pvc/data"}, {"-A"}, nil} {
		assert.Contains(t, b.doctor(scope...).Findings, f, "doctor %v", scope)
	}
	assert.Empty(t, b.doctor(old.Name).Findings)
	assert.Equal(t, fmt.Sprintf(`pod %[1]s/%[2]s, volume %[3]s: RolloutDeadlock (proven)
  - pod %[4]s, of an older revision of deployment app, holds the volume on node node1
  - maxUnavailable resolves to 0 of 1, so the old pod stops only once a new one is ready
  Use the Recreate strategy, or for read-only mounts prefer the old pod's node. Deleting the old pod only races its ReplicaSet:
    pvkeeper doctor %[2]s -n %[1]s --fix

1 problem in deployment/app (2 pods).
`, b.Namespace, stuck.Name, b.disk.PV.Name, old.Name), b.Pvkeeper("doctor", "deploy/app").Exits(3).Stdout)

	assert.Contains(t, b.Pvkeeper("doctor", "--fix").Exits(2).Stderr, "--yes")
	_, code := b.answer("n", func(shown string) {
		assert.Contains(t, shown, `{"spec":{"strategy":{"rollingUpdate":null,"type":"Recreate"}}}`)
	}, "doctor", "--fix")
	assert.Equal(t, 1, code)
	output, code := b.answer("y", func(string) {
		b.Update(app, func() { app.Spec.MinReadySeconds = 1 })
	}, "doctor", "--fix")
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "has changed since it was examined")
	b.Get(app)
	require.Equal(t, appsv1.RollingUpdateDeploymentStrategyType, app.Spec.Strategy.Type)

	b.awaitFinding("RolloutDeadlock", "proven")
	output, code = b.answer("y", func(string) {}, "doctor", "--fix")
	require.Equal(t, 0, code, output)
	b.AwaitRollout(app)
	assert.Equal(t, appsv1.RecreateDeploymentStrategyType, app.Spec.Strategy.Type)
	assert.Equal(t, []string{"vm-node1", "vm-node2"}, b.disk.History())
	assert.Empty(t, b.doctor().Findings)
}

func TestDoctorEndsADeadlockOfReadersWithoutDowntime(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	app := b.app()
	app.Spec.Template.Spec.Containers[0].VolumeMounts[0].ReadOnly = true
	b.deadlock(app)
	b.steerTo("node1", "node2")
	b.awaitFinding("RolloutDeadlock", "proven")

	b.Pvkeeper("doctor", "--fix", "--yes").OK()

	b.AwaitRollout(app)
	assert.Equal(t, appsv1.RollingUpdateDeploymentStrategyType, app.Spec.Strategy.Type)
	assert.Empty(t, app.Spec.Template.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	assert.Equal(t, []string{"vm-node1"}, b.disk.History())
}

func TestDoctorNamesAnAttachThatRacedADetach(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	b.disk.Set(disks.Faults{Lingering: true})
	b.Delete(b.runOn("old", "node1"))
	pod := b.startOn("new", "node2")
	b.awaitFinding("BackendBusy", "proven", "new")

	b.expireEvents()
	assert.Contains(t, b.awaitFinding("BackendBusy", "proven", "new").evidence(), "AttachDiskWhileBeingDetached")
	assert.Contains(t, b.Pvkeeper("doctor", "--fix", "--yes", "--detach-from", "node1").Exits(3).Stdout, "no safe automatic fix")

	b.disk.Set(disks.Faults{})
	b.AwaitPod(pod, corev1.PodRunning)
	assert.Empty(t, b.doctor().Findings)
}

var slowWalk = disks.Faults{Faults: csinode.Faults{ChownTime: time.Second}}

// walkingApp describes an app whose ownership walk would outlast any wait of a test.
func (b *diskBed) walkingApp() *appsv1.Deployment {
	b.t.Helper()
	b.disk.Set(slowWalk)
	for i := range 1000 {
		require.NoError(b.t, os.WriteFile(fmt.Sprint(b.disk.Dir, i), nil, 0o600))
	}
	app := b.app()
	app.Spec.Template.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000))}
	b.steerTo("node1")
	return app
}

func TestDoctorTellsAnOwnershipWalkFromAFailingDetach(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	app := b.walkingApp()
	b.Create(app)
	walking := b.appPod(corev1.PodPending)

	other := *b
	other.disk = b.newDisk("other")
	other.claim = b.Bind(other.disk.PV, "other")
	other.disk.Set(disks.Faults{DetachError: status.Error(codes.Internal, "the disk is still attached")})
	b.Delete(other.runOn("other", "node1"), other.claim, other.disk.PV)

	b.awaitEvent("VolumePermissionChangeInProgress")
	assert.Equal(t, walking.Name, b.awaitFinding("OwnershipWalk", "proven").Pod)
	detach := b.awaitFinding("DetachFailing", "proven")
	assert.Equal(t, []string{"", other.disk.PV.Name, "node1"}, []string{detach.Pod, detach.Volume, detach.HolderNode})
	assert.Len(t, b.doctor("deployment/app").Findings, 1)
	b.until("a likely walk, between two of the kubelet's reports", func() bool {
		b.expireEvents()
		findings := b.doctor("deployment/app").Findings
		return len(findings) == 1 && findings[0].Cause == "OwnershipWalk" && findings[0].Confidence == "likely"
	})

	b.Pvkeeper("doctor", "deployment/app", "--fix", "--yes").OK()
	b.disk.Set(disks.Faults{})
	b.AwaitRollout(app)
	assert.False(t, app.Spec.Paused)
	require.Equal(t, walking.UID, b.appPod(corev1.PodRunning).UID, "the fix must not restart the walk")

	b.disk.Set(slowWalk)
	b.Delete(walking)
	assert.NotEqual(t, walking.UID, b.appPod(corev1.PodRunning).UID)
}

func TestDoctorSetsOnRootMismatchOnAStatefulSet(t *testing.T) {
	t.Parallel()
	b := newDiskBed(t)
	app := b.walkingApp()
	set := &appsv1.StatefulSet{ObjectMeta: app.ObjectMeta, Spec: appsv1.StatefulSetSpec{Selector: app.Spec.Selector, Template: app.Spec.Template}}
	b.Create(set)
	walking := b.appPod(corev1.PodPending)
	b.awaitEvent("VolumePermissionChangeInProgress")
	b.awaitFinding("OwnershipWalk", "proven", "statefulset/app")

	b.Pvkeeper("doctor", "statefulset/app", "--fix", "--yes").OK()

	b.Await(set, "to be observed", func() bool { return set.Status.ObservedGeneration == set.Generation })
	want := &corev1.PodSecurityContext{FSGroup: new(int64(2000)), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)}
	require.Equal(t, want, set.Spec.Template.Spec.SecurityContext)
	require.Equal(t, walking.UID, b.appPod(corev1.PodPending).UID, "the fix must not restart the walk")

	b.disk.Set(disks.Faults{})
	b.Await(set, "to roll out", func() bool { return set.Status.CurrentRevision == set.Status.UpdateRevision })
	assert.Equal(t, want, b.appPod(corev1.PodRunning).Spec.SecurityContext)
}
