package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/servers"
)

// waitingRefresh is a `refresh --wait` in the background.
type waitingRefresh struct {
	*exec.Cmd
	output strings.Builder
}

// startRefresh returns once the request has reached the cluster.
func (s *website) startRefresh(as *cluster.Sandbox, sync *v1alpha1.ContentSync, flags ...string) *waitingRefresh {
	s.t.Helper()
	s.Get(sync)
	before := sync.Annotations[v1alpha1.RefreshAnnotation]
	r := &waitingRefresh{Cmd: as.Command("pvkeeper", append([]string{"refresh", sync.Name, "--wait", "--timeout=6m"}, flags...)...)}
	r.Stdout, r.Stderr = &r.output, &r.output
	require.NoError(s.t, r.Start())
	s.t.Cleanup(func() { _ = r.Process.Kill() })
	s.Await(sync, "to be triggered", func() bool { return sync.Annotations[v1alpha1.RefreshAnnotation] != before })
	return r
}

func (r *waitingRefresh) exits(t *testing.T, code int) string {
	t.Helper()
	_ = r.Wait() // The code says it all.
	require.Equal(t, code, r.ProcessState.ExitCode(), r.output.String())
	return r.output.String()
}

func TestS6TenRefreshesDuringARunAllWaitForALaterListing(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	tap := s.tapSource()
	s.claim("site")
	s.upload("site", 1)
	sync := s.contentSync("site", "site", "frontend")
	s.Create(cluster.Frontend("frontend", "site", 1), sync)
	s.applyExample("ci-role.yaml")
	ci := s.As(s.Namespace, "ci")
	s.awaitPublished(sync)

	// This run has listed the old page, and will find nothing to do.
	tap.hold()
	first := s.startRefresh(ci, sync)
	tap.awaitHeld(t)
	s.Await(sync, "to know its pod", func() bool { return sync.Status.Run != nil && strings.Contains(sync.Status.Run.Checkpoint, "podUID") })
	s.upload("site", 2)
	superseded := s.startRefresh(ci, sync, "--source", s.upload("other", 9))
	var refreshes []*waitingRefresh
	for range 10 {
		refreshes = append(refreshes, s.startRefresh(ci, sync))
	}
	assert.Contains(t, superseded.exits(t, 1), "Superseded")
	assert.Len(t, s.Pods(syncPodLabels), 1, "runs never overlap")
	tap.release()

	for _, refresh := range refreshes {
		refresh.exits(t, 0)
		s.requireServed("frontend", 2)
	}
	first.exits(t, 0)
	assert.Equal(t, 3, s.rollouts("frontend"))
	s.Get(sync)
	assert.Len(t, sync.Status.History, 2)
	// Three runs in all, so the ten queued one between them.
	assert.Nil(t, sync.Status.Run)
	s.awaitMetric(`pvkeeper_sync_runs_total{name="site",namespace="%s",reason="Published"} 2` + "\n")
	s.awaitMetric(`pvkeeper_sync_runs_total{name="site",namespace="%s",reason="Unchanged"} 1` + "\n")
}

func TestS6RefreshFailsWithTheCauseAndTheOldSiteStaysUp(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	s.claim("site")
	s.upload("site", 1)
	sync, frontend := s.contentSync("site", "site", "frontend"), cluster.Frontend("frontend", "site", 1)
	frontend.Spec.Template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"test", "-f", "/usr/share/nginx/html/" + siteAsset(1)}}},
		PeriodSeconds: 2, TimeoutSeconds: 60,
	}
	s.Create(frontend, sync)
	s.awaitPublished(sync)
	old := &s.Pods(frontendLabels)[0]

	assert.Contains(t, s.refresh("site", "--source", s.url("typo")).Exits(1).Stderr, "SourceEmpty")

	s.upload("site", 2)
	setKey := func(key string) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "bucket-keys"}}
		s.Update(secret, func() { secret.Data["AWS_SECRET_ACCESS_KEY"] = []byte(key) })
	}
	setKey("not-the-key")
	stderr := s.refresh("site").Exits(1).Stderr
	assert.Contains(t, stderr, "BadCredentials")
	assert.NotContains(t, stderr, "not-the-key")
	s.awaitEvent("BadCredentials", "")
	assert.Equal(t, 2, s.rollouts("frontend"))

	// The new pod never gets ready, since the file that its probe wants has gone.
	setKey(servers.SecretKey)
	s.Update(frontend, func() { frontend.Spec.ProgressDeadlineSeconds = new(int32(3)) })
	assert.Contains(t, s.refresh("site").Exits(1).Stderr, "RolloutTimedOut")
	assert.Equal(t, sitePage(1), s.Page(old, "/index.html"))

	s.Update(frontend, func() { frontend.Spec.ProgressDeadlineSeconds = new(int32(600)) })
	s.Pvkeeper("rollback", "site", "--wait").OK()
	s.requireServed("frontend", 1)
}
