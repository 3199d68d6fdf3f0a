package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	krewHeader = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: pvkeeper
spec:
  version: %q
  shortDescription: Recycle volumes and explain pods stuck on them
  description: |
    Explains why a pod is stuck on a volume. With pvkeeper's controllers
    installed, it also recycles released volumes and publishes synced content.
  platforms:
`
	krewPlatform = `    - selector:
        matchLabels: {os: %s, arch: %s}
      uri: %q
      sha256: %q
      bin: pvkeeper
`
)

func (r release) writeKrewManifest() error {
	if r.baseURL == "" {
		log.Print("No krew manifest: set BASE_URL to where the archives will be published.")
		return nil
	}
	if _, err := version.ParseSemantic(r.version); err != nil || !strings.HasPrefix(r.version, "v") {
		return fmt.Errorf("krew needs a version such as v1.2.3, not %s: set VERSION", r.version)
	}
	manifest := fmt.Appendf(nil, krewHeader, r.version)
	for _, p := range r.platforms {
		sum, err := r.checksum(r.archive(p))
		if err != nil {
			return err
		}
		manifest = fmt.Appendf(manifest, krewPlatform, p.OS, p.Arch, strings.TrimSuffix(r.baseURL, "/")+"/"+r.archive(p), sum)
	}
	// krew wants the file named after the plugin.
	return os.WriteFile(r.path("pvkeeper.yaml"), manifest, 0o644)
}
