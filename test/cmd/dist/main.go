// Command dist packs builds of pvkeeper for release: an archive for each
// platform, one image for the Linux ones, a krew manifest and checksums.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/pvkeeper/pvkeeper/test/internal/image"
)

// release is a directory that holds OS-ARCH/pvkeeper for each platform.
type release struct {
	dir, version, baseURL string
	platforms             []platform
}

type platform struct{ OS, Arch string }

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.dir, "dir", "dist", "where the builds are, and the release goes")
	flag.StringVar(&r.version, "version", "", "the release's version, such as v1.2.3")
	flag.StringVar(&r.baseURL, "base-url", "", "where the archives will be published; without it there is no krew manifest")
	flag.Parse()
	for _, arg := range flag.Args() {
		goos, arch, _ := strings.Cut(arg, "/")
		r.platforms = append(r.platforms, platform{goos, arch})
	}
	if r.version == "" || len(r.platforms) == 0 {
		log.Fatal("usage: dist -version VERSION OS/ARCH...")
	}
	if err := r.write(); err != nil {
		log.Fatal(err)
	}
}

func (r release) write() error {
	var (
		files  []string
		images []*image.Image
	)
	for _, p := range r.platforms {
		if err := writeArchive(r.path(r.archive(p)), r.binary(p)); err != nil {
			return err
		}
		files = append(files, r.archive(p))
		if p.OS == "linux" {
			img := image.Pvkeeper(r.binary(p))
			img.Arch = p.Arch
			images = append(images, img)
		}
	}
	if len(images) > 0 {
		name := "pvkeeper_" + r.version + "_image.tar"
		// A tag cannot hold the "+" of a version.
		if err := image.WriteIndex(r.path(name), "pvkeeper:"+strings.ReplaceAll(r.version, "+", "_"), images...); err != nil {
			return err
		}
		files = append(files, name)
	}
	return errors.Join(r.writeChecksums(files), r.writeKrewManifest())
}

func (r release) path(name string) string { return filepath.Join(r.dir, name) }

func (r release) binary(p platform) string { return filepath.Join(r.dir, p.OS+"-"+p.Arch, "pvkeeper") }

func (r release) archive(p platform) string {
	return fmt.Sprintf("pvkeeper_%s_%s_%s.tar.gz", r.version, p.OS, p.Arch)
}

func (r release) checksum(name string) (string, error) {
	content, err := os.ReadFile(r.path(name))
	return fmt.Sprintf("%x", sha256.Sum256(content)), err
}

func (r release) writeChecksums(files []string) error {
	var list []byte
	for _, name := range files {
		sum, err := r.checksum(name)
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%s  %s\n", sum, name)
	}
	log.Printf("%s", list)
	return os.WriteFile(r.path("checksums.txt"), list, 0o644)
}
