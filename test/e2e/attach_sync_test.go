package e2e

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/disks"
	"github.com/pvkeeper/pvkeeper/test/internal/servers"
)

// diskSync is a ContentSync that fills the bed's disk with one page.
type diskSync struct {
	*diskBed
	sync   *v1alpha1.ContentSync
	bucket *servers.GCS
}

// newDiskSync does not create the ContentSync.
func newDiskSync(t *testing.T, changes ...func(*corev1.PersistentVolume)) *diskSync {
	t.Helper()
	bucket, err := servers.StartGCS(cluster.HubIP + ":0")
	require.NoError(t, err)
	t.Cleanup(bucket.Stop)
	s := &diskSync{diskBed: newDiskBed(t, changes...), bucket: bucket, sync: &v1alpha1.ContentSync{
		ObjectMeta: metav1.ObjectMeta{Name: "site"},
		Spec:       v1alpha1.ContentSyncSpec{ClaimName: "data", Source: v1alpha1.Source{URL: "gs://frontend/site", Endpoint: bucket.URL}},
	}}
	require.NoError(t, os.Chmod(s.disk.Dir, 0o777))
	s.upload("one")
	return s
}

func (s *diskSync) upload(page string) {
	s.t.Helper()
	require.NoError(s.t, s.bucket.Put(context.Background(), "frontend", "site/index.html", []byte(page)))
}

// awaitCondition returns the condition's message once it is true. An empty reason stands for any.
func (s *diskSync) awaitCondition(kind, reason string) (message string) {
	s.t.Helper()
	s.Await(s.sync, "to be "+kind+" "+reason, func() bool {
		c := meta.FindStatusCondition(s.sync.Status.Conditions, kind)
		if c == nil || s.sync.Status.ObservedGeneration < s.sync.Generation {
			return false
		}
		message = c.Message
		return c.Status == metav1.ConditionTrue && (reason == "" || c.Reason == reason)
	})
	return message
}

func (s *diskSync) awaitPublished(page string) {
	s.t.Helper()
	s.awaitCondition(v1alpha1.Ready, "")
	published, err := os.ReadFile(s.disk.Dir + "current/index.html")
	require.NoError(s.t, err)
	assert.Equal(s.t, page, string(published))
}

// awaitWorker returns the node of the sync's pod, once that is in a phase on one of nodes.
func (s *diskSync) awaitWorker(phase corev1.PodPhase, nodes ...string) (node string) {
	s.t.Helper()
	s.Await(s.sync, "to have a pod that is "+string(phase), func() bool {
		return slices.ContainsFunc(s.Pods(syncPodLabels), func(pod corev1.Pod) bool {
			node = pod.Spec.NodeName
			return pod.Status.Phase == phase && slices.Contains(nodes, node)
		})
	})
	return node
}

func TestSyncRunsBesideAHolderAndYieldsWhenItMoves(t *testing.T) {
	t.Parallel()
	s := newDiskSync(t)
	holder := s.runOn("holder", "node1")
	// Left alone, the pod would keep the disk for an hour.
	s.sync.Spec.Source.Settle = &metav1.Duration{Duration: time.Hour}
	s.sync.Spec.Pod.NodeSelector = map[string]string{corev1.LabelHostname: "node2"}
	s.Create(s.sync)
	s.awaitWorker(corev1.PodRunning, "node1")

	s.Delete(holder)
	s.runOn("moved", "node2")

	s.awaitWorker(corev1.PodRunning, "node2")
	s.Update(s.sync, func() { s.sync.Spec.Source.Settle = nil })
	s.awaitPublished("one")
	assert.Equal(t, []string{"vm-node1", "vm-node2"}, s.disk.History())
}

func TestSyncExplainsReadWriteOncePod(t *testing.T) {
	t.Parallel()
	s := newDiskSync(t, onlyForOnePod)
	holder := s.runOn("holder", "node1")
	s.Create(s.sync)

	assert.Contains(t, s.awaitCondition(v1alpha1.Stalled, "ReadWriteOncePodTaken"), "/holder")

	s.Delete(holder)
	s.awaitPublished("one")
}

func TestSyncExplainsAReadOnlyVolume(t *testing.T) {
	t.Parallel()
	s := newDiskSync(t, func(pv *corev1.PersistentVolume) { pv.Spec.CSI.ReadOnly = true })
	s.Create(s.sync)

	assert.Contains(t, s.awaitCondition(v1alpha1.Stalled, "ReadOnlyVolume"), s.disk.PV.Name)
	assert.Empty(t, s.disk.History())
}

func TestSyncRetriesAnAttachThatRacedADetach(t *testing.T) {
	t.Parallel()
	s := newDiskSync(t)
	s.disk.Set(disks.Faults{Lingering: true})
	s.Delete(s.runOn("holder", "node1"))
	s.Create(s.sync)

	assert.Contains(t, s.awaitCondition(v1alpha1.Reconciling, "BackendBusy"), "AttachDiskWhileBeingDetached")
	s.disk.Set(disks.Faults{})

	s.awaitPublished("one")
}

func TestSyncMovesAPodThatIsStuckOnOneNode(t *testing.T) {
	t.Parallel()
	s := newDiskSync(t)
	// Whichever node the scheduler picks first is the full one.
	s.disk.Set(disks.Faults{AttachError: status.Error(codes.ResourceExhausted, "no free slot")})
	s.Create(s.sync)
	full := s.awaitWorker(corev1.PodPending, "node1", "node2")
	s.disk.Set(disks.Faults{FullNode: full})

	s.awaitCondition(v1alpha1.Reconciling, "AttachLimit")
	s.awaitPublished("one")

	assert.NotContains(t, s.disk.History(), "vm-"+full)
}

func TestSyncOfAMissingDiskStallsWithItsName(t *testing.T) {
	t.Parallel()
	s := newDiskSync(t)
	s.disk.Set(disks.Faults{AttachError: errors.New("InvalidVolume.NotFound: The volume 'vol-1' does not exist.")})
	s.Create(s.sync)

	assert.Contains(t, s.awaitCondition(v1alpha1.Stalled, "DiskMissing"), "vol-1")
}
