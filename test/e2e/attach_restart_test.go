package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

// serveOnNode1 serves the page "one" from node1, and leaves only node2 for the next pod.
func (s *diskSync) serveOnNode1() (*appsv1.Deployment, *corev1.Pod) {
	s.t.Helper()
	s.sync.Spec.Pod.NodeSelector = map[string]string{corev1.LabelHostname: "node1"}
	s.Create(s.sync)
	s.awaitPublished("one")

	app := s.app()
	app.Spec.Template.Spec.Containers = cluster.Frontend(app.Name, "data", 1).Spec.Template.Spec.Containers
	pod := s.deploy(app, "node1")
	s.awaitServing(pod, "one")
	s.steerTo("node2")
	return app, pod
}

// release publishes the page "two", and restarts the app for it.
func (s *diskSync) release() {
	s.t.Helper()
	s.upload("two")
	s.Update(s.sync, func() {
		s.sync.Spec.Restart = []v1alpha1.Workload{{Kind: "Deployment", Name: "app"}}
		s.sync.Annotations = map[string]string{v1alpha1.RefreshAnnotation: "two"}
	})
}

func (s *diskSync) awaitServing(pod *corev1.Pod, want string) {
	s.t.Helper()
	require.Equal(s.t, want, s.Page(pod, "/index.html"))
}

func TestS7ARestartNeverHangsInSilence(t *testing.T) {
	t.Parallel()

	t.Run("the old pod goes on serving, and the sync names the ways out", func(t *testing.T) {
		t.Parallel()
		s := newDiskSync(t)
		app, old := s.serveOnNode1()

		s.release()

		message := s.awaitCondition(v1alpha1.Stalled, "RolloutDeadlock")
		for _, way := range []string{"allowDowntime", "Recreate", "pvkeeper doctor"} {
			assert.Contains(t, message, way)
		}
		s.awaitServing(old, "one")
		s.Get(app)
		assert.Equal(t, "25%", app.Spec.Strategy.RollingUpdate.MaxUnavailable.String())
		assert.Contains(t, s.Pvkeeper("refresh", "site", "--wait").Exits(1).Stderr, "RolloutDeadlock")

		s.steerTo("node1", "node2")
		s.Pvkeeper("doctor", "--fix", "--yes").OK()
		s.awaitPublished("two")
		s.AwaitRollout(app)
		s.awaitServing(s.appPod(corev1.PodRunning), "two")
	})

	t.Run("allowDowntime lets the rollout through, and then restores the strategy", func(t *testing.T) {
		t.Parallel()
		s := newDiskSync(t)
		s.sync.Spec.AllowDowntime = true
		app, _ := s.serveOnNode1()

		s.release()

		s.Await(app, "to allow downtime", func() bool { return app.Spec.Strategy.RollingUpdate.MaxUnavailable.String() == "100%" })
		s.awaitPublished("two")
		s.Get(app)
		require.NoError(t, cluster.RolledOut(app))
		assert.Equal(t, "25%", app.Spec.Strategy.RollingUpdate.MaxUnavailable.String())
		pod := s.appPod(corev1.PodRunning)
		assert.Equal(t, "node2", pod.Spec.NodeName)
		s.awaitServing(pod, "two")
	})
}
