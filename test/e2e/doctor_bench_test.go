package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

const (
	crowdPodsPerNode = 50
	crowdPodsPerDisk = 10
	crowdKinds       = "pods,pvc,pv,volumeattachments,nodes,csinodes,csidrivers,events,replicasets,deployments"
)

// BenchmarkDoctor times `doctor -A` against the real API server, beside kubectl fetching the same objects.
func BenchmarkDoctor(b *testing.B) {
	s := bed.Sandbox(b)
	b.Cleanup(func() {
		// No kubelet would confirm that these pods have stopped.
		require.NoError(b, s.Client.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(s.Namespace), client.GracePeriodSeconds(0)))
	})
	have := 0
	for _, pods := range []int{500, 5000} {
		addCrowd(b, s, have, pods)
		have = pods
		b.Run(fmt.Sprint(pods, " pods"), func(b *testing.B) {
			var result cluster.Result
			doctor := medianRun(func() { result = s.Pvkeeper("doctor", "-A", "-o", "json") })
			kubectl := medianRun(func() { s.Kubectl("get", crowdKinds, "-A", "-o", "json").OK() })

			var output doctorOutput
			require.NoError(b, json.Unmarshal([]byte(result.Exits(3).Stdout), &output))
			require.Len(b, slices.DeleteFunc(output.Findings, func(f doctorFinding) bool { return f.Namespace != s.Namespace }), pods/crowdPodsPerDisk)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(doctor.Seconds(), "doctor-s")
			b.ReportMetric(kubectl.Seconds(), "kubectl-s")
			b.ReportMetric(doctor.Seconds()/kubectl.Seconds(), "of-kubectl")
		})
	}
}

func medianRun(run func()) time.Duration {
	times := make([]time.Duration, 5)
	for i := range times {
		start := time.Now()
		run()
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// addCrowd adds pods on nodes that exist only as objects. Every tenth waits for a disk whose attach fails.
func addCrowd(b *testing.B, s *cluster.Sandbox, from, to int) {
	var adding errgroup.Group
	adding.SetLimit(8)
	for i := from; i < to; i++ {
		name, node := fmt.Sprint("p", i), s.Name(fmt.Sprint("n", i/crowdPodsPerNode))
		if i%crowdPodsPerNode == 0 {
			s.Create(nodeNamed(node))
		}
		pod := cluster.Pod(name, "true")
		if i%crowdPodsPerDisk == 0 {
			pod = cluster.Pod(name, "true", name)
			addFailingDisk(b, s, name, node)
		}
		pod.Namespace, pod.Spec.NodeName, pod.Spec.Tolerations = s.Namespace, node, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		adding.Go(func() error { return s.Client.Create(context.Background(), pod) })
	}
	require.NoError(b, adding.Wait())
	cluster.Eventually(b, "the claims to bind", func() error {
		var claims corev1.PersistentVolumeClaimList
		require.NoError(b, s.Client.List(context.Background(), &claims, client.InNamespace(s.Namespace)))
		if i := slices.IndexFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool { return c.Status.Phase != corev1.ClaimBound }); i >= 0 {
			return fmt.Errorf("%s is %s", claims.Items[i].Name, claims.Items[i].Status.Phase)
		}
		return nil
	})
}

func addFailingDisk(b *testing.B, s *cluster.Sandbox, name, node string) {
	const driver = "crowd.test.pvkeeper.io"
	pv := s.Volume(name)
	pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: pv.Name}}
	va := &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: pv.Name},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name}},
	}
	s.Create(pv, cluster.Claim(name, pv), va)
	va.Status.AttachError = &storagev1.VolumeError{Message: "InvalidVolume.NotFound"}
	require.NoError(b, s.Client.Status().Update(context.Background(), va))
}
