package image

import (
	"fmt"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// caBundles are where Debian, Fedora, SUSE and macOS keep their root certificates.
var caBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// Pvkeeper is the product's image, as the Dockerfile also describes it: the given
// static binary and this machine's root certificates.
func Pvkeeper(binary string) *Image {
	img := newImage(v1.Config{Entrypoint: []string{"/pvkeeper"}, User: "65532:65532"})
	img.copy("/pvkeeper", 0o755, binary)
	for _, bundle := range caBundles {
		if _, err := os.Stat(bundle); err == nil {
			img.copy(caBundles[0], 0o644, bundle)
			return img
		}
	}
	img.fail(fmt.Errorf("no root certificates at %v: install ca-certificates", caBundles))
	return img
}
