//go:build linux

package sync_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
)

func TestS3OneTreeHasOneRevisionWhateverItsSource(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, dir string) {
		r.upload(files{"index.html": "hello"})
		// printf 'index.html\0md5:%s\0' "$(printf hello | md5sum | cut -c-32)" | sha256sum | cut -c-16
		const want = "ee906a30ef3a15eb"
		assert.Equal(t, want, r.sync(dir, "--releases").Revision)
		assert.Equal(t, want, r.sync(newDir(t)).Revision)
	})
}

func TestS3TheSameBytesAgainAreNoNewRevision(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, dir string) {
		r.upload(smallSite())
		first := r.sync(dir, "--releases")
		before := stat(t, dir, "current/index.html")

		r.upload(smallSite())
		again := r.sync(dir, "--releases")
		assert.Equal(t, first.Revision, again.Revision)
		assert.False(t, again.Changed)
		assert.True(t, os.SameFile(before, stat(t, dir, "current/index.html")))
		if r.gateway != nil {
			assert.Zero(t, again.Downloaded)
		}
		assert.Zero(t, r.sync(dir, "--releases").Downloaded)
	})
}

func TestS3TheSameBytesInOtherPartsAreNoNewRevision(t *testing.T) {
	on(t, []string{"s3"}, func(t *testing.T, r *remote, dir string) {
		data := noise(7, 6<<20)
		r.put("video.mp4", data)
		first := r.sync(dir, "--releases")
		r.storage.(s3Storage).putWith("video.mp4", data, minio.PutObjectOptions{PartSize: 5 << 20})
		assert.Equal(t, first.Revision, r.sync(dir, "--releases").Revision)
	})
}

func TestS3ARenameIsANewRevision(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, dir string) {
		r.put("a", "same")
		first := r.sync(dir, "--releases")
		r.put("b", "same")
		r.remove("a")
		assert.NotEqual(t, first.Revision, r.sync(dir, "--releases").Revision)
		assertHolds(t, files{"b": "same"}, dir, "current")
	})
}

func TestS3ListOnlyFollowsTheContentAndFetchesNothing(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, dir string) {
		r.upload(smallSite())
		first := r.sync("--list-only")
		assert.Equal(t, result{Revision: first.Revision, Files: 4}, r.sync("--list-only"))
		if r.gateway != nil {
			assert.Zero(t, r.gateway.downloads.Load())
			r.upload(smallSite())
			assert.Equal(t, first.Revision, r.sync("--list-only").Revision)
			assert.Equal(t, first.Revision, r.sync(dir).Revision)
		}
		r.put("index.html", "<script src=app.bbbb.js>")
		assert.NotEqual(t, first.Revision, r.sync("--list-only").Revision)
	})
}

func TestS5FilesCarryTheSourcesTime(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, dir string) {
		plain := newDir(t)
		r.upload(smallSite())
		r.sync(dir, "--releases")
		r.sync(plain)
		for name := range smallSite() {
			assert.Equal(t, r.modTime(name).Unix(), stat(t, dir, "current", name).ModTime().Unix(), name)
			assert.Equal(t, r.modTime(name).Unix(), stat(t, plain, name).ModTime().Unix(), name)
		}
	})
}

var listedTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)

// stopClock returns a put whose files all have one time.
func stopClock(r *remote) (put func(key, data string), when time.Time) {
	// Over SFTP only a recent time is suspect. This one stays so however slow the test is.
	when = time.Now().Add(time.Hour).Truncate(time.Second)
	if r.gateway == nil {
		return func(key, data string) { r.dir().putAt(key, data, when) }, when
	}
	r.gateway.intercept(func(w http.ResponseWriter, req *http.Request, server http.Handler) {
		if !isListing(req) {
			server.ServeHTTP(w, req)
			return
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, req)
		_, _ = w.Write(listedTime.ReplaceAll(answer.Body.Bytes(), []byte(when.UTC().Format(time.RFC3339))))
	})
	return r.put, when
}

func TestS5TheNormalDeployHasTheSameSizeAndSecond(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, releases string) {
		put, when := stopClock(r)
		plain, revisions := newDir(t), map[string]bool{}
		for i, hash := range []string{"aaaa", "bbbb", "cccc"} {
			page := fmt.Sprintf("<script src=app.%s.js>", hash)
			put("index.html", page)
			// The second round must leave the time as it is.
			for range 2 {
				revisions[r.sync(releases, "--releases").Revision] = true
				r.sync(plain)
				for _, dir := range []string{releases + "/current", plain} {
					assert.Equal(t, page, read(t, dir, "index.html"))
					assert.Equal(t, when.Unix()+int64(i), stat(t, dir, "index.html").ModTime().Unix())
				}
			}
		}
		assert.Len(t, revisions, 3)
	})
}

func TestS5HoldsWithoutState(t *testing.T) {
	on(t, all, func(t *testing.T, r *remote, dir string) {
		put, when := stopClock(r)
		put("index.html", "aaaa")
		r.sync(dir, "--no-state")
		put("index.html", "bbbb")
		assert.True(t, r.sync(dir, "--no-state").Changed)
		assert.False(t, r.sync(dir, "--no-state").Changed)
		assert.Equal(t, []string{"index.html"}, names(t, dir))
		assert.Equal(t, "bbbb", read(t, dir, "index.html"))
		assert.Equal(t, when.Unix()+1, stat(t, dir, "index.html").ModTime().Unix())
	})
}

func TestChecksumFindsAChangeThatSFTPCannotShow(t *testing.T) {
	on(t, []string{"sftp"}, func(t *testing.T, r *remote, dir string) {
		epoch := time.Unix(1, 0)
		r.dir().putAt("index.html", "aaaa", epoch)
		r.sync(dir)
		r.dir().putAt("index.html", "bbbb", epoch)
		assert.True(t, r.sync(dir, "--checksum").Changed)
		assert.False(t, r.sync(dir, "--checksum").Changed)
		assertHolds(t, files{"index.html": "bbbb"}, dir)
	})
}
