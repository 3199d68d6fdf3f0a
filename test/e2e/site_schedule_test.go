package e2e

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
)

// It stops the controller, so it is not parallel.
func TestSiteRunsOnceForATickMissedWhileTheControllerWasDown(t *testing.T) {
	s := newWebsite(t)
	s.upload("site", 1)
	missed, notDue := s.contentSync("missed", "missed"), s.contentSync("not-due", "not-due")
	dir := s.claim("missed")
	s.claim("not-due")
	s.Create(missed, notDue)
	s.awaitPublished(missed)
	s.awaitPublished(notDue)
	before := notDue.Status.LastRunAt

	controller := syncControllerPod(t)
	bed.Reinstall(t, "--set", "sync.replicas=0")
	s.AwaitGone(controller)
	s.upload("site", 2)
	// The schedules come only now, so that the old controller cannot reach the tick on a slow machine.
	// The second shows that the edit itself starts no run.
	tick := time.Now().UTC().Truncate(time.Minute).Add(time.Minute)
	s.Update(missed, func() { missed.Spec.Schedule = dailyAt(tick) })
	s.Update(notDue, func() { notDue.Spec.Schedule = dailyAt(tick.Add(time.Hour)) })
	const jitter = 10 * time.Second
	awaitTime(t, "the tick", tick.Add(jitter))
	require.Equal(t, sitePage(1), readPage(t, dir, "current"))

	bed.Reinstall(t)
	s.Await(missed, "to rest until tomorrow", func() bool {
		return missed.Status.Run == nil && missed.Status.NextRunAt != nil && missed.Status.NextRunAt.After(tick.Add(time.Hour))
	})
	require.Equal(t, sitePage(2), readPage(t, dir, "current"), "the missed tick has not run")
	s.awaitPublished(notDue)
	assert.Equal(t, before, notDue.Status.LastRunAt)
	published := `pvkeeper_sync_runs_total{name="missed",namespace="` + s.Namespace + `",reason="Published"} 1`
	s.awaitMetric(published)
	metrics, err := syncMetrics(t)
	require.NoError(t, err)
	assert.Equal(t, []string{published}, regexp.MustCompile(`pvkeeper_sync_runs_total.*"`+s.Namespace+`".*`).FindAllString(metrics, -1))
}

func dailyAt(tick time.Time) string {
	return fmt.Sprintf("CRON_TZ=UTC %d %d * * *", tick.Minute(), tick.Hour())
}

func TestSiteRollbackOutlastsTheScheduleAndAMissedTickRunsOnce(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	dir := s.claim("site")
	s.upload("site", 1)
	sync := s.contentSync("site", "site")
	sync.Spec.Schedule = "@every 1h"
	s.Create(sync)
	s.awaitPublished(sync)
	first := sync.Status.Revision
	assert.Contains(t, s.Pvkeeper("rollback", "site").Exits(1).Stderr, "no earlier revision")

	// To the controller this is a day of downtime. It looks again when an annotation changes.
	missADay := func(poke string) {
		s.Kubectl("patch", "contentsync", "site", "--subresource=status", "--type=merge", "-p",
			`{"status": {"lastRunAt": "`+time.Now().Add(-24*time.Hour).UTC().Format(time.RFC3339)+`", "observedRefresh": "stale"}}`).OK()
		s.Kubectl("annotate", "contentsync", "site", "--overwrite", "pvkeeper.io/poke="+poke).OK()
	}
	s.upload("site", 2)
	missADay("once")
	s.Await(sync, "to catch up", func() bool { return sync.Status.Revision != first })
	assert.Nil(t, sync.Status.Run)
	assert.WithinDuration(t, time.Now().Add(time.Hour), sync.Status.NextRunAt.Time, 10*time.Minute)

	assert.Contains(t, s.Pvkeeper("rollback", "site", "--to", "nonesuch").Exits(1).Stderr, first, "the refusal lists the history")
	// A rollback needs neither the source nor its credentials.
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "bucket-keys"}}
	s.Get(secret)
	s.Delete(secret)
	s.Pvkeeper("rollback", "site", "--to", first[:8], "--wait").OK()
	assert.Equal(t, sitePage(1), readPage(t, dir, "current"))
	missADay("twice")
	s.awaitCondition(sync, v1alpha1.Ready, "RolledBack")
	assert.Nil(t, sync.Status.Run)
	assert.Nil(t, sync.Status.NextRunAt)

	assert.Contains(t, s.refresh("site").Exits(1).Stderr, "ConfigMissing")
	s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secret.Name}, Data: secret.Data})
	s.refresh("site").OK()
	assert.Equal(t, sitePage(2), readPage(t, dir, "current"))
}
