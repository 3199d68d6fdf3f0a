package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

// SystemNamespace is where pvkeeper is installed, as the Helm release "pvkeeper".
const SystemNamespace = "pvkeeper-system"

func (c *Cluster) install(helmFlags ...string) error {
	repository, tag, _ := strings.Cut(PvkeeperImage, ":")
	_, err := output(command("helm", slices.Concat([]string{
		"upgrade", "--install", "pvkeeper", repo.Path("deploy", "chart"), "--reset-values",
		"--namespace", SystemNamespace, "--create-namespace",
		"--set", "image.repository=" + repository, "--set", "image.tag=" + tag,
	}, c.options.HelmFlags, helmFlags)...))
	return err
}

// Reinstall installs or upgrades the chart with more of helm's flags, such as --set, and returns
// when the controllers lead. The end of the test restores the usual installation.
// A test that calls it must not be parallel.
func (c *Cluster) Reinstall(t T, helmFlags ...string) {
	t.Helper()
	t.Cleanup(func() {
		require.NoError(t, c.install())
		c.AwaitControllers(t)
	})
	require.NoError(t, c.install(helmFlags...))
	c.AwaitControllers(t)
}

// AwaitControllers returns when each of pvkeeper's Deployments is rolled out and holds its lease.
func (c *Cluster) AwaitControllers(t T) {
	t.Helper()
	Eventually(t, "pvkeeper's controllers to lead", c.controllersLead)
}

func (c *Cluster) controllersLead() error {
	var deployments appsv1.DeploymentList
	if err := c.Client.List(context.Background(), &deployments, client.InNamespace(SystemNamespace)); err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if err := RolledOut(&d); err != nil {
			return err
		}
		if *d.Spec.Replicas > 0 && !c.leads(&d) {
			return fmt.Errorf("no pod of %s holds a lease", d.Name)
		}
	}
	return nil
}

func (c *Cluster) leads(d *appsv1.Deployment) bool {
	var leases coordinationv1.LeaseList
	if err := c.Client.List(context.Background(), &leases, client.InNamespace(d.Namespace)); err != nil {
		return false
	}
	return slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
		if lease.Spec.HolderIdentity == nil {
			return false
		}
		// A holder's identity is its pod's name and a random suffix.
		name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
		var pod corev1.Pod
		err := c.Client.Get(context.Background(), client.ObjectKey{Namespace: d.Namespace, Name: name}, &pod)
		return err == nil && pod.DeletionTimestamp == nil && strings.HasPrefix(name, d.Name+"-")
	})
}
