// Package e2e tests pvkeeper on a real cluster, installed from its chart.
//
// All tests share one cluster. A test that keeps to its own sandbox is parallel. One that
// disturbs a node, the API server or the installation is not, so it has the cluster to itself.
package e2e

import (
	"os"
	"testing"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

var bed *cluster.Cluster

func TestMain(m *testing.M) {
	utilruntime.Must(v1alpha1.AddToScheme(scheme.Scheme))
	os.Exit(cluster.Run(cluster.Options{}, func(c *cluster.Cluster) int {
		bed = c
		return m.Run()
	}))
}
