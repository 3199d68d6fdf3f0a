package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

// With no replicas a rollout still makes a ReplicaSet, and costs no pod.
const emptyDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: frontend
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: frontend}
spec:
  replicas: 0
  selector: {matchLabels: {app: frontend}}
  template:
    metadata: {labels: {app: frontend}, annotations: {team: web}}
    spec: {containers: [{name: nginx, image: nginx}]}
`

func TestS3OneRolloutForEachRevisionAndNoneOtherwise(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	chart := t.TempDir()
	manifest := filepath.Join(chart, "templates", "frontend.yaml")
	require.NoError(t, os.Mkdir(filepath.Dir(manifest), 0o755))
	require.NoError(t, os.WriteFile(manifest, []byte(emptyDeployment), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: frontend, version: 1.0.0}"), 0o644))
	s.Helm("install", "frontend", chart).OK()
	require.Equal(t, 1, s.rollouts("frontend"))

	s.upload("site", 1)
	s.claim("site")
	site, docs := s.contentSync("site", "site", "frontend"), s.contentSync("docs", "", "frontend")
	docs.Spec.Source.URL = s.upload("docs", 1)
	for i, sync := range []*v1alpha1.ContentSync{site, docs} {
		s.Create(sync)
		s.awaitPublished(sync)
		require.Equal(t, 2+i, s.rollouts("frontend"))
	}
	assert.Equal(t, site.Status.Revision, docs.Status.Revision, "a listing and a copy of the same files")
	// A deployer leaves a field alone only if another manager owns it.
	assert.Equal(t, []string{"pvkeeper"}, s.managersOf("frontend", "revision.pvkeeper.io/site"))
	assert.Equal(t, []string{"pvkeeper"}, s.managersOf("frontend", "source.pvkeeper.io/site"))

	s.Helm("upgrade", "frontend", chart).OK()
	s.Kubectl("apply", "-f", manifest).OK()
	s.Kubectl("apply", "--server-side", "-f", manifest).OK()
	s.Kubectl("apply", "--server-side", "--field-manager=gitops", "--force-conflicts", "-f", manifest).OK()
	assert.Contains(t, s.managersOf("frontend", "team"), "gitops")
	assert.Equal(t, []string{"pvkeeper"}, s.managersOf("frontend", "revision.pvkeeper.io/site"))
	require.Equal(t, 3, s.rollouts("frontend"), "a deployer has applied the same manifest")
	assert.Contains(t, s.refresh("site", "--source", s.upload("again", 1)).OK(), "unchanged")
	s.Delete(site)
	site = s.contentSync("site", "site", "frontend")
	s.Create(site)
	s.awaitPublished(site)
	require.Equal(t, 3, s.rollouts("frontend"), "nothing so far was new content")

	s.upload("site", 2)
	s.refresh("site").OK()
	require.Equal(t, 4, s.rollouts("frontend"))

	s.Kubectl("rollout", "undo", "deployment/frontend").OK()
	assert.Contains(t, s.awaitCondition(site, v1alpha1.Ready, "RolloutUndone"), "pvkeeper rollback site")
	s.refresh("site").OK()
	require.Equal(t, 5, s.rollouts("frontend"), "the undo stands")

	// The template names the old revision already, but pods made since have the new one mounted.
	s.Pvkeeper("rollback", "site", "--wait").OK()
	assert.Equal(t, 6, s.rollouts("frontend"))
}

// managersOf names the field managers that own an annotation of a Deployment's pod template.
func (s *website) managersOf(deployment, annotation string) (managers []string) {
	s.t.Helper()
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: deployment}}
	s.Get(d)
	for _, entry := range d.ManagedFields {
		var fields map[string]any
		require.NoError(s.t, json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields))
		if _, owns, _ := unstructured.NestedMap(fields, "f:spec", "f:template", "f:metadata", "f:annotations", "f:"+annotation); owns {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

func TestSiteRestartsEveryKindOfWorkload(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	s.claim("site")
	s.upload("site", 1)
	sync := s.contentSync("site", "site", "idle")
	sync.Spec.Restart = append(sync.Spec.Restart, v1alpha1.Workload{Kind: "StatefulSet", Name: "ordered"}, v1alpha1.Workload{Kind: "DaemonSet", Name: "daemon"})
	like := cluster.Frontend("ordered", "site", 1)
	ordered := &appsv1.StatefulSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.StatefulSetSpec{Selector: like.Spec.Selector, Template: like.Spec.Template}}
	like = cluster.Frontend("daemon", "site", 1)
	daemon := &appsv1.DaemonSet{ObjectMeta: like.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: like.Spec.Selector, Template: like.Spec.Template}}
	daemon.Spec.Template.Spec.NodeSelector = map[string]string{"kubernetes.io/hostname": bed.Nodes[0].Name}
	s.Create(ordered, daemon, sync)

	// A missing workload holds up none of the others.
	assert.Contains(t, s.awaitCondition(sync, v1alpha1.Stalled, "WorkloadMissing"), "deployment/idle")
	s.Await(sync, "to restart the others", func() bool { return sync.Status.Workloads[1].Complete && sync.Status.Workloads[2].Complete })
	s.requireServed("ordered", 1)
	s.requireServed("daemon", 1)
	s.Create(cluster.Frontend("idle", "site", 0))
	s.awaitPublished(sync)

	paused := cluster.Frontend("paused", "site", 1)
	s.Create(paused)
	s.AwaitRollout(paused)
	s.Update(paused, func() { paused.Spec.Paused = true })
	s.Update(ordered, func() {
		ordered.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	})
	s.Update(daemon, func() {
		daemon.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}
	})
	s.Update(sync, func() {
		sync.Spec.Restart = append(sync.Spec.Restart, v1alpha1.Workload{Kind: "Deployment", Name: "paused"})
	})
	s.upload("site", 2)
	assert.Regexp(t, "RolloutManual|RolloutPaused", s.refresh("site").Exits(1).Stderr)

	for _, app := range []string{"ordered", "daemon"} {
		s.Await(sync, "to name "+app, func() bool { return stalledOn(sync) == app })
		assert.Contains(t, s.awaitCondition(sync, v1alpha1.Stalled, "RolloutManual"), "OnDelete")
		s.requireServed(app, 1)
		s.Delete(&s.Pods(map[string]string{"app": app})[0])
	}
	assert.Contains(t, s.awaitCondition(sync, v1alpha1.Stalled, "RolloutPaused"), "kubectl rollout resume deployment/paused")
	s.requireServed("paused", 1)
	s.Kubectl("rollout", "resume", "deployment/paused").OK()
	s.awaitPublished(sync)
	for _, app := range []string{"ordered", "daemon", "paused"} {
		s.requireServed(app, 2)
	}
}

func stalledOn(sync *v1alpha1.ContentSync) string {
	for _, rollout := range sync.Status.Workloads {
		if rollout.Stalled {
			return rollout.Name
		}
	}
	return ""
}
