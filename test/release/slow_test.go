//go:build release

package release

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These take minutes, so make test-release runs them and make test does not.

// buildah keeps its images in the test's directory, and pulls none.
const buildah = `buildah() { command buildah --root "$PWD/storage" --runroot "$PWD/run" --storage-driver vfs "$@"; }
	export BUILDAH_ISOLATION=chroot
	`

// requireImageWorks scrubs a directory in a container of the image, as the image's own user.
func requireImageWorks(t *testing.T, dir, image string) {
	t.Helper()
	out := shell(t, dir, buildah+`container=$(buildah from -q `+image+`)
		buildah inspect --format '{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}' "$container" && echo
		(cd "$(buildah mount "$container")" && find . -type f | sort)
		mkdir -p volume/private && touch volume/private/file && chown -R 65532 volume && chmod -R go= volume
		buildah run -v "$PWD/volume:/volume" "$container" /pvkeeper scrub /volume
		buildah run "$container" /pvkeeper version
		rmdir volume`)
	assert.Contains(t, out, "65532:65532 [/pvkeeper]\n")
	assert.Contains(t, out, "\n./etc/ssl/certs/ca-certificates.crt\n./pvkeeper\nRemoved 2 entries")
	assert.Contains(t, out, "pvkeeper "+version)
}

func TestSlowImage(t *testing.T) {
	requireImageWorks(t, dist(t), "oci-archive:dist/pvkeeper_"+version+"_image.tar")
}

// The builder stands in for the golang image. It has this machine's shell and make, and borrows its Go and caches.
func TestSlowDockerfile(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, buildah+`builder=$(buildah from scratch) && root=$(buildah mount "$builder")
		make=$(command -v make)
		cp -L --parents "$make" $(ldd "$make" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt "$root"
		mkdir -p "$root/bin" "$root/tmp" && cp "$(command -v busybox)" "$root/bin/busybox" && chroot "$root" /bin/busybox --install -s /bin
		buildah config --env PATH="/usr/local/go/bin:$(dirname "$make"):/bin" --env GOPROXY=off --env GOMODCACHE=/modules --env GOCACHE=/cache "$builder"
		buildah commit -q "$builder" localhost/builder

		go -C "$SOURCE" mod download
		buildah build --pull-never --from localhost/builder --build-arg VERSION=`+version+` --platform linux/`+runtime.GOARCH+` -t localhost/pvkeeper \
			-v "$(go env GOROOT):/usr/local/go:ro" -v "$(go env GOMODCACHE):/modules" -v "$(go env GOCACHE):/cache" "$SOURCE"`)
	requireImageWorks(t, dir, "--pull-never localhost/pvkeeper")
}

func TestSlowGoInstallWithNoFlags(t *testing.T) {
	// This flag is Go's default. An empty GOFLAGS would give way to whatever go env -w has stored.
	goInstall(t, "CGO_ENABLED=", "GOFLAGS=-buildvcs=auto")
}
