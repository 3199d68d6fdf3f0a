//go:build linux

package sync_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPrecompressedFileStaysCompressed(t *testing.T) {
	on(t, buckets, func(t *testing.T, r *remote, dir string) {
		put := r.storage.(encoder).putEncoded
		put("app.js.gz", gzipped("script"), "gzip")
		put("logo.svgz", gzipped("<svg/>"), "gzip")
		put("twice.tar.gz", gzipped(gzipped("archive")), "gzip")
		r.sync(dir)
		assertHolds(t, files{"app.js.gz": gzipped("script"), "logo.svgz": gzipped("<svg/>"), "twice.tar.gz": gzipped("archive")}, dir)
		assert.Zero(t, r.sync(dir).Downloaded)
	})
}

func TestWhatAnotherToolLeftCompressedIsInflated(t *testing.T) {
	on(t, buckets, func(t *testing.T, r *remote, dir string) {
		r.storage.(encoder).putEncoded("app.js", gzipped("script"), "gzip")
		r.put("a.gz", gzipped("archive"))
		write(t, dir, files{"app.js": gzipped("script"), "a.gz": gzipped("archive")})
		assert.Equal(t, r.sync(newDir(t)).Revision, r.sync(dir).Revision)
		assertHolds(t, files{"app.js": "script", "a.gz": gzipped("archive")}, dir)
	})
}
