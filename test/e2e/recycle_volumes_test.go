package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

func TestRecycleAgainTakesOnePodOnceTheOwnerIsKnown(t *testing.T) {
	t.Parallel()
	v := newTenancy(t, "scrub=auto").mysql().bind().release()
	v.recycled()
	assert.Equal(t, "removed 6 entries of "+v.Namespace+"/"+v.claim.Name, v.says("Clean", "Scrubbed"))

	workers := v.workers()
	v.rebind().mysql().release().recycled()
	pods := workers()
	require.Len(t, pods, 1)
	assert.Equal(t, []int64{mysqlUID}, passUIDs(pods[0]))
}

func TestRecycleALocalVolumeThatOnlyRootCanEmpty(t *testing.T) {
	t.Parallel()
	v := newTenancy(t, "scrub=auto").put("/", 0, 0o755).put("d/", 1001, 0o700).put("d/file", 1001, 0o600).put("lost+found/", 0, 0o700)
	v.pv.Spec.HostPath, v.pv.Spec.Local = nil, &corev1.LocalVolumeSource{Path: v.dir}
	v.pv.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	v.bind().Create(&storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: v.pv.Spec.StorageClassName},
		Provisioner:       "kubernetes.io/no-provisioner",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	workers := v.workers()

	assert.Contains(t, v.release().recycled().UIDs, int64(0))
	pods := workers()
	assert.NotContains(t, passUIDs(pods[0]), int64(0))
	last := pods[len(pods)-1].Spec.Containers[0].SecurityContext.Capabilities
	assert.Equal(t, &corev1.Capabilities{Add: []corev1.Capability{"DAC_OVERRIDE", "FOWNER"}, Drop: []corev1.Capability{"ALL"}}, last)
}

func TestRecycleEmptiesAHostPathOnEveryNodeThatCanUseIt(t *testing.T) {
	t.Parallel()
	v := newTenancy(t, "scrub=auto")
	private := filepath.Join(cluster.KubeletDir, v.pv.Name)
	v.pv.Spec.NodeAffinity, v.pv.Spec.HostPath.Path = nil, private
	for _, node := range bed.Nodes {
		node.Run(t, "sh", "-ec", `mkdir -m 777 "$0"; touch "$0/file"`, private).OK()
	}

	assert.EqualValues(t, len(bed.Nodes), v.bind().release().recycled().Removed)
	for _, node := range bed.Nodes {
		assert.Empty(t, node.Run(t, "ls", "-A", private).OK(), node.Name)
	}
}

func TestRecycleIgnoresANewClaimOfTheSameName(t *testing.T) {
	t.Parallel()
	old := newTenancy(t, "scrub=manual").file().bind().release()
	next := old.another("next").file()
	old.Bind(next.pv, old.claim.Name)
	pod := cluster.Pod("db-0", "sleep 1000", old.claim.Name)
	old.Create(pod)
	old.AwaitPod(pod, corev1.PodRunning)

	old.annotate("scrub=auto")
	old.recycled()
	assert.Equal(t, []string{"file"}, next.entries())
}

func TestRecycleLetsADeletedVolumeGo(t *testing.T) {
	t.Parallel()
	v := newTenancy(t, "scrub=auto")
	v.dragging()
	v.bind().midScrub()
	before := v.another("before", "scrub=auto").file().bind()
	v.Delete(v.pv, before.pv)
	before.says("Waiting", "VolumeDeleting")
	before.release()

	for _, deleted := range []*tenancy{v, before} {
		deleted.AwaitGone(deleted.pv.DeepCopy())
		deleted.pv.Finalizers = nil
		deleted.leftNothing()
		assert.NotEmpty(t, deleted.entries())
	}
}

func TestRecycleNamesTheNodeOfAPodThatWillNotStop(t *testing.T) {
	t.Parallel()
	v := newTenancy(t, "scrub=auto")
	hurry := v.dragging()
	v.bind().midScrub()
	pod := v.worker()
	v.Update(pod, func() { pod.Finalizers = []string{"example.com/dead-node"} })
	hurry()

	assert.Contains(t, v.says("Blocked", "PodStopping"), pod.Spec.NodeName)
	assert.Equal(t, corev1.VolumeBound, v.pv.Status.Phase)
	v.Update(pod, func() { pod.Finalizers = nil })
	v.recycled()
}

func TestRecycleResumesWhenItsPodAndClaimAreDeleted(t *testing.T) {
	t.Parallel()
	v := newTenancy(t, "scrub=auto")
	hurry := v.dragging()
	v.bind().midScrub()
	first := v.worker()
	v.Get(first)
	v.Kubectl("delete", "-n", cluster.SystemNamespace, "--wait=false", "pvc,pod", v.workerName()).OK()

	second := v.worker()
	v.Await(second, "to be replaced", func() bool { return second.UID != first.UID })
	hurry()
	assert.Equal(t, v.Namespace+"/"+v.claim.Name, v.recycled().Claim)
}
