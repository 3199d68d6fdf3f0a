package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/disks"
)

var diskDriver = sync.OnceValues(func() (*disks.Driver, error) { return disks.Install(bed) })

// diskBed is a sandbox with one attachable disk, whose claim is "data".
type diskBed struct {
	*cluster.Sandbox
	t     *testing.T
	disk  *disks.Disk
	claim *corev1.PersistentVolumeClaim
}

func newDiskBed(t *testing.T, changes ...func(*corev1.PersistentVolume)) *diskBed {
	t.Helper()
	b := &diskBed{Sandbox: bed.Sandbox(t), t: t}
	b.disk = b.newDisk("disk")
	for _, change := range changes {
		change(b.disk.PV)
	}
	b.claim = b.Bind(b.disk.PV, "data")
	return b
}

func (b *diskBed) newDisk(name string) *disks.Disk {
	b.t.Helper()
	driver, err := diskDriver()
	require.NoError(b.t, err)
	return driver.NewDisk(b.t, b.Sandbox, name)
}

func onlyForOnePod(pv *corev1.PersistentVolume) {
	pv.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
}

// podOn describes a pod that holds the disk on a node until it is deleted.
func (b *diskBed) podOn(name, node string) *corev1.Pod {
	pod := cluster.Pod(name, "trap exit TERM; sleep 9999 & wait", b.claim.Name)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	return pod
}

func (b *diskBed) startOn(name, node string) *corev1.Pod {
	b.t.Helper()
	pod := b.podOn(name, node)
	b.Create(pod)
	return pod
}

func (b *diskBed) runOn(name, node string) *corev1.Pod {
	b.t.Helper()
	pod := b.startOn(name, node)
	b.AwaitPod(pod, corev1.PodRunning)
	return pod
}

func (b *diskBed) attachments() []storagev1.VolumeAttachment {
	b.t.Helper()
	var all storagev1.VolumeAttachmentList
	require.NoError(b.t, b.Client.List(context.Background(), &all))
	return slices.DeleteFunc(all.Items, func(va storagev1.VolumeAttachment) bool {
		return *va.Spec.Source.PersistentVolumeName != b.disk.PV.Name
	})
}

func (b *diskBed) awaitDetaching(node string) {
	b.t.Helper()
	b.until("a detach from "+node, func() bool {
		return slices.ContainsFunc(b.attachments(), func(va storagev1.VolumeAttachment) bool {
			return va.Spec.NodeName == node && va.DeletionTimestamp != nil
		})
	})
}

func (b *diskBed) until(what string, done func() bool) {
	b.t.Helper()
	b.Await(b.disk.PV, "to see "+what, done)
}

// app describes the Deployment "app", whose one pod runs on the nodes that steerTo has named last.
func (b *diskBed) app() *appsv1.Deployment {
	labels := map[string]string{"app": "app"}
	spec := b.podOn("", "").Spec
	spec.RestartPolicy, spec.NodeSelector = corev1.RestartPolicyAlways, map[string]string{b.Namespace: "here"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "app"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

// deploy starts app on a node, and returns its pod.
func (b *diskBed) deploy(app *appsv1.Deployment, node string) *corev1.Pod {
	b.t.Helper()
	b.steerTo(node)
	b.Create(app)
	b.AwaitRollout(app)
	return b.appPod(corev1.PodRunning)
}

// appPod waits for a scheduled pod of the app in a phase.
func (b *diskBed) appPod(phase corev1.PodPhase) (pod *corev1.Pod) {
	b.t.Helper()
	b.until("a pod of the app that is "+string(phase), func() bool {
		for _, p := range b.Pods(map[string]string{"app": "app"}) {
			if p.Status.Phase == phase && p.Spec.NodeName != "" {
				pod = &p
			}
		}
		return pod != nil
	})
	return pod
}

// steerTo decides where the app's next pod can go, without changing its template.
func (b *diskBed) steerTo(nodes ...string) {
	b.t.Helper()
	label := func(node, value string) {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, b.Namespace, value)
		require.NoError(b.t, b.Client.Patch(context.Background(), nodeNamed(node), client.RawPatch(types.MergePatchType, patch)))
	}
	for _, node := range b.Nodes {
		label(node.Name, "away")
	}
	for _, node := range nodes {
		label(node, "here")
	}
	// The scheduler learns of nodes in order, so once it has placed this pod it knows all the labels.
	probe := cluster.Pod("", "true")
	probe.GenerateName = "probe-"
	probe.Spec.NodeSelector = map[string]string{b.Namespace: "here", corev1.LabelHostname: nodes[len(nodes)-1]}
	b.Create(probe)
	b.Await(probe, "to be scheduled", func() bool { return probe.Spec.NodeName != "" })
	require.NoError(b.t, b.Client.Delete(context.Background(), probe, client.GracePeriodSeconds(0)))
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}
