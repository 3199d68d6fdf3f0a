package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

// syncMetrics returns the sync controller's /metrics.
func syncMetrics(t testing.TB) (string, error) {
	pod := syncControllerPod(t)
	metrics, err := bed.Clientset.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, "8080", "metrics", nil).DoRaw(context.Background())
	return string(metrics), err
}

func syncControllerPod(t testing.TB) *corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	require.NoError(t, bed.Client.List(context.Background(), &pods, client.InNamespace(cluster.SystemNamespace), client.MatchingLabels{"app.kubernetes.io/component": "sync"}))
	for i := range pods.Items {
		if pods.Items[i].DeletionTimestamp == nil {
			return &pods.Items[i]
		}
	}
	require.FailNow(t, "the sync controller has no pod")
	return nil
}

// awaitMetric waits for the start of a line, with %s for the sandbox's namespace.
func (s *website) awaitMetric(format string) {
	s.t.Helper()
	line := strings.ReplaceAll(format, "%s", s.Namespace)
	cluster.Eventually(s.t, "the metric "+line, func() error {
		metrics, err := syncMetrics(s.t)
		if err == nil && !strings.Contains(metrics, "\n"+line) {
			return fmt.Errorf("it is not among %d bytes of metrics", len(metrics))
		}
		return err
	})
}
