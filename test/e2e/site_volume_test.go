package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvkeeper/pvkeeper/syncer/api/v1alpha1"
	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

func TestS4KeepsEveryReleaseThatARunningPodMayHaveMounted(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	dir := s.claim("site")
	s.upload("site", 1)
	sync := s.contentSync("site", "site")
	sync.Spec.KeepReleases = 1
	s.Create(sync)
	s.awaitPublished(sync)
	first := sync.Status.Revision

	// Nothing restarts this consumer, so it stays on the first release.
	straggler := cluster.Frontend("straggler", "site", 1)
	s.Create(straggler)
	s.AwaitRollout(straggler)
	publish := func(version int) {
		s.upload("site", version)
		s.refresh("site").OK()
		s.Get(sync)
		// Until then the release before is kept for clocks that disagree, consumer or not.
		awaitTime(t, "the allowance for clock skew", sync.Status.LastSuccess.Time.Add(7*time.Second))
	}
	publish(2)
	publish(3)
	s.refresh("site").OK()
	s.requireServed("straggler", 1)
	assert.Len(t, releasesIn(t, dir), 3, "a restarted container could have moved to any of them")

	pod := &s.Pods(map[string]string{"app": "straggler"})[0]
	s.Delete(straggler)
	s.AwaitGone(pod)
	s.refresh("site").OK()
	assert.Equal(t, []string{sync.Status.Revision}, releasesIn(t, dir))
	assert.Contains(t, s.Pvkeeper("rollback", "site", "--to", first).Exits(1).Stderr, "no longer on the volume")
}

func releasesIn(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "releases", "[0-9a-f]*"))
	require.NoError(t, err)
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}

func TestS8WritesOnlyToAClaimThatIsEmptyOrItsOwn(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	tap := s.tapSource()
	s.upload("site", 1)
	database, fresh := s.claim("database"), s.claim("fresh")
	require.NoError(t, os.WriteFile(filepath.Join(database, "ibdata1"), []byte("rows"), 0o666))
	require.NoError(t, os.Mkdir(filepath.Join(fresh, "lost+found"), 0o700))

	tap.hold()
	owner := s.contentSync("owner", "fresh")
	s.Create(owner)
	tap.awaitHeld(t)
	worker := s.Pods(syncPodLabels)[0].Spec
	tap.release()
	assert.Equal(t, new(false), worker.AutomountServiceAccountToken)
	assert.Len(t, worker.Volumes, 2, "the claim and the Secret, and no token")
	s.awaitPublished(owner)

	typo, rival := s.contentSync("typo", "database"), s.contentSync("rival", "fresh")
	rival.Spec.Source.URL = s.upload("other", 2)
	s.Create(typo, rival)
	s.awaitCondition(typo, v1alpha1.Stalled, "NotOwned")
	s.awaitCondition(rival, v1alpha1.Stalled, "NotOwned")
	entries, err := os.ReadDir(database)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	assert.Equal(t, sitePage(1), readPage(t, fresh, "current"))

	_, called := tap.callers.Load(syncControllerPod(t).Status.PodIP)
	assert.False(t, called, "the controller contacted the source")
	controller := s.As(cluster.SystemNamespace, "pvkeeper-sync")
	assert.Contains(t, controller.Kubectl("get", "secret", "bucket-keys").Exits(1).Stderr, "forbidden")
}

func TestSiteWritesToAVolumeOfAnyOwner(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		level    string
		uid, gid int
		mode     os.FileMode
		want     v1alpha1.Owner
	}{
		"another user's":  {"restricted", 1000030000, 2000, 0o755, v1alpha1.Owner{UID: 1000030000, GID: 2000}},
		"a group's":       {"restricted", 0, 2000, 0o775, v1alpha1.Owner{UID: 65532, GID: 2000}},
		"root's, allowed": {"baseline", 0, 0, 0o755, v1alpha1.Owner{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newWebsite(t)
			dir := s.ownedClaim(tc.level, tc.uid, tc.gid, tc.mode)
			sync := s.contentSync("site", "site")
			s.Create(sync)
			s.awaitPublished(sync)

			assert.Equal(t, &tc.want, sync.Status.VolumeOwner)
			assert.Equal(t, sitePage(1), readPage(t, dir, "current"))
			requireOwnership(t, dir, tc.uid, tc.gid, tc.mode)
			requireOwnership(t, filepath.Join(dir, "lost+found"), 0, 0, 0o700)
		})
	}
}

func TestSiteSaysWhatToSetWhenRootIsRefused(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	dir := s.ownedClaim("restricted", 0, 0, 0o755)
	sync := s.contentSync("site", "site")
	s.Create(sync)
	assert.Contains(t, s.awaitCondition(sync, v1alpha1.Stalled, "PodRefused"), "spec.pod.securityContext")

	require.NoError(t, errors.Join(os.Chown(dir, 0, 3000), os.Chmod(dir, 0o775)))
	s.Update(sync, func() { sync.Spec.Pod.SecurityContext = &corev1.PodSecurityContext{SupplementalGroups: []int64{3000}} })
	s.awaitPublished(sync)
	assert.Nil(t, sync.Status.VolumeOwner, "the default user could write")
	assert.Equal(t, sitePage(1), readPage(t, dir, "current"))
}

// ownedClaim enforces a Pod Security level, and makes the claim "site" and something to publish.
func (s *website) ownedClaim(level string, uid, gid int, mode os.FileMode) string {
	s.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Update(namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = level })
	s.upload("site", 1)
	dir := s.claim("site")
	require.NoError(s.t, errors.Join(os.Mkdir(filepath.Join(dir, "lost+found"), 0o700), os.Chown(dir, uid, gid), os.Chmod(dir, mode)))
	return dir
}

func requireOwnership(t *testing.T, path string, uid, gid int, mode os.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	require.Equal(t, []any{uid, gid, mode | os.ModeDir}, []any{int(stat.Uid), int(stat.Gid), info.Mode()}, path)
}
