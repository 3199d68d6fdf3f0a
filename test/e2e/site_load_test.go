package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
)

func TestSiteBreaksNoPageThroughTenReleases(t *testing.T) {
	t.Parallel()
	s := newWebsite(t)
	s.offerVolume()
	s.upload("site", 0)
	s.awaitPublished(s.applyExample("shared-volume.yaml", "{seconds: 5}", "{seconds: 1}"))

	ctx, stop := context.WithTimeout(context.Background(), 20*time.Minute)
	defer stop()
	load := &pageLoad{website: s, random: rand.New(rand.NewPCG(1, 1))}
	done := make(chan error, 1)
	go func() { done <- load.run(ctx) }()

	etags := map[string]bool{}
	for version := 1; version <= 10; version++ {
		s.upload("site", version)
		s.refresh("site").OK()
		s.requireServed("frontend", version)
		etags[s.commonETag("index.html")] = true
		s.commonETag(siteAsset(version))
	}
	stop()
	require.NoError(t, <-done)
	assert.Len(t, etags, 10, "each version of the page has its own ETag")
	t.Logf("%d pages; %d asked an older pod for their script, %d a newer one", load.pages, load.askedOlder, load.askedNewer)
	assert.NotZero(t, load.askedOlder+load.askedNewer, "no request crossed between releases, so the load proved nothing")
}

func (s *website) commonETag(path string) string {
	s.t.Helper()
	var etags []string
	for _, pod := range s.Pods(frontendLabels) {
		response, err := cluster.Ask(context.Background(), &pod, "/"+path)
		require.NoError(s.t, err)
		etags = append(etags, response.ETag)
	}
	require.Len(s.t, etags, 2)
	require.NotEmpty(s.t, etags[0])
	require.Equal(s.t, etags[0], etags[1], path)
	return etags[0]
}

// pageLoad is a browser behind a load balancer with no stickiness.
type pageLoad struct {
	*website
	random                        *rand.Rand
	pages, askedOlder, askedNewer int
}

var scriptOfPage = regexp.MustCompile(`^<script src="/(assets/app\.\d{4}\.js)"></script>$`)

// run visits until ctx ends, and returns the first broken page.
func (l *pageLoad) run(ctx context.Context) error {
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		pods, err := l.readyPods(ctx)
		for i := 0; i < 5 && err == nil; i++ {
			err = l.visit(ctx, pods[l.random.IntN(len(pods))], pods[l.random.IntN(len(pods))])
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (l *pageLoad) readyPods(ctx context.Context) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := l.Client.List(ctx, &list, client.InNamespace(l.Namespace), client.MatchingLabels(frontendLabels)); err != nil {
		return nil, err
	}
	var ready []*corev1.Pod
	for i, pod := range list.Items {
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready }) {
			ready = append(ready, &list.Items[i])
		}
	}
	if len(ready) == 0 {
		return nil, fmt.Errorf("none of %d pods is ready", len(list.Items))
	}
	return ready, nil
}

func (l *pageLoad) visit(ctx context.Context, first, second *corev1.Pod) error {
	page, err := cluster.Ask(ctx, first, "/index.html")
	if err != nil {
		return l.unlessLeaving(ctx, first, err)
	}
	match := scriptOfPage.FindStringSubmatch(page.Body)
	if page.Status != http.StatusOK || match == nil {
		return fmt.Errorf("the page of %s: %d %q", first.Name, page.Status, page.Body)
	}
	script, err := cluster.Ask(ctx, second, "/"+match[1])
	if err != nil {
		return l.unlessLeaving(ctx, second, err)
	}
	if script.Status != http.StatusOK || script.Body != "// "+match[1] {
		return fmt.Errorf("%s, named by the page of %s, from %s: %d %q", match[1], first.Name, second.Name, script.Status, script.Body)
	}
	l.pages++
	const published = "published.pvkeeper.io/site"
	if a, b := first.Annotations[published], second.Annotations[published]; a > b {
		l.askedOlder++
	} else if a < b {
		l.askedNewer++
	}
	return nil
}

// unlessLeaving forgives a lost connection to a pod that has left the pool since it was listed. No response is forgiven.
func (l *pageLoad) unlessLeaving(ctx context.Context, pod *corev1.Pod, failure error) error {
	var now corev1.Pod
	if err := l.Client.Get(ctx, client.ObjectKeyFromObject(pod), &now); apierrors.IsNotFound(err) || now.DeletionTimestamp != nil {
		return nil
	}
	return failure
}
