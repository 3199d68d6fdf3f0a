package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

const (
	deployFiles    = 5000
	deployFileSize = 18_000
	deployReplicas = 3
)

// BenchmarkDeploy ships a release with 1% of its files changed, through a ContentSync and then
// through rclone in an init container. Each is timed until its last pod has served the new page.
func BenchmarkDeploy(b *testing.B) {
	s := newWebsite(b)
	s.uploadBulk(0, deployFiles)
	s.claim("site")
	sync, peer := s.contentSync("site", "site", "frontend"), s.rcloneDeployment("peer")
	s.Create(cluster.Frontend("frontend", "site", deployReplicas), sync, peer)
	s.awaitPublished(sync)
	s.AwaitRollout(peer)

	var ours, theirs deployCost
	version := 0
	for b.Loop() {
		version++
		s.uploadBulk(version, deployFiles/100)
		ours.measure(s, "frontend", version, func() { s.refresh("site").OK() })
		theirs.measure(s, "peer", version, func() {
			s.Kubectl("rollout", "restart", "deployment/peer").OK()
			s.Kubectl("rollout", "status", "deployment/peer").OK()
		})
	}
	b.ReportMetric(0, "ns/op")
	for name, cost := range map[string]deployCost{"pvkeeper": ours, "rclone": theirs} {
		b.ReportMetric(cost.time.Seconds()/float64(version), name+"-s")
		b.ReportMetric(cost.bytes/1e6/float64(version), name+"-MB")
	}
	b.ReportMetric(ours.time.Seconds()/theirs.time.Seconds(), "time-ratio")
	b.ReportMetric(ours.bytes/theirs.bytes, "bytes-ratio")
}

type deployCost struct {
	time  time.Duration
	bytes float64
}

func (c *deployCost) measure(s *website, app string, version int, deploy func()) {
	cluster.Eventually(s.t, "the last rollout's pods to go", func() error {
		if pods := strings.Fields(s.Kubectl("get", "pods", "-o", "name").OK()); len(pods) != 2*deployReplicas {
			return fmt.Errorf("there are %s", pods)
		}
		return nil
	})
	start, sent := time.Now(), sentToNodes(s.t)
	deploy()
	s.requireServed(app, version)
	s.t.Logf("%s served version %d after %s", app, version, time.Since(start).Round(time.Millisecond))
	c.time, c.bytes = c.time+time.Since(start), c.bytes+sentToNodes(s.t)-sent
}

// sentToNodes counts all that has left the hub, the API server's traffic too. A counting proxy would slow the side with more requests.
func sentToNodes(t testing.TB) float64 {
	devices, err := os.ReadFile("/proc/net/dev")
	require.NoError(t, err)
	_, line, found := strings.Cut(string(devices), "br0:")
	require.True(t, found, "%s", devices)
	const transmittedBytes = 8
	sent, err := strconv.ParseFloat(strings.Fields(line)[transmittedBytes], 64)
	require.NoError(t, err)
	return sent
}

// uploadBulk writes the page, and new bytes to as many other files as make count.
func (s *website) uploadBulk(version, count int) {
	ctx := context.Background()
	require.NoError(s.t, s.minio.Put(ctx, s.bucket, "site/index.html", []byte(sitePage(version))))
	random := rand.NewChaCha8([32]byte{byte(version)})
	var uploads errgroup.Group
	uploads.SetLimit(16)
	for i := 1; i < count; i++ {
		data := make([]byte, deployFileSize)
		_, _ = random.Read(data) // It never fails.
		uploads.Go(func() error { return s.minio.Put(ctx, s.bucket, fmt.Sprintf("site/%02d/%04d.js", i%50, i), data) })
	}
	require.NoError(s.t, uploads.Wait())
}

// rcloneDeployment gives rclone the flags that make it fastest on many small files.
func (s *website) rcloneDeployment(name string) *appsv1.Deployment {
	rclone, err := exec.LookPath("rclone")
	require.NoError(s.t, err)
	rclone, err = filepath.EvalSymlinks(rclone)
	require.NoError(s.t, err)

	d := cluster.Frontend(name, "", deployReplicas)
	pod, site := &d.Spec.Template.Spec, corev1.VolumeMount{Name: "site", MountPath: "/usr/share/nginx/html"}
	pod.Volumes = []corev1.Volume{
		{Name: "site", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
		{Name: "rclone", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: rclone}}},
	}
	pod.Containers[0].VolumeMounts = []corev1.VolumeMount{site}
	pod.InitContainers = []corev1.Container{{
		Name: "fetch", Image: cluster.NginxImage,
		Command: append(strings.Fields("/rclone sync --fast-list --checksum --transfers 64 --checkers 64 --use-server-modtime --s3-no-head-object"),
			"--s3-provider=Minio", "--s3-env-auth", "--s3-endpoint="+s.endpoint, ":s3:"+s.bucket+"/site", site.MountPath),
		Env:          []corev1.EnvVar{{Name: "AWS_EC2_METADATA_DISABLED", Value: "true"}},
		EnvFrom:      []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "bucket-keys"}}}},
		VolumeMounts: []corev1.VolumeMount{site, {Name: "rclone", MountPath: "/rclone", ReadOnly: true}},
	}}
	return d
}
