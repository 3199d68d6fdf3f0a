// Package image builds container images without Docker: pvkeeper's own, and those that tests run.
package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image is a Linux image of one layer. It holds no times, so the same files give the same digest.
type Image struct {
	// Arch is the architecture of the image's programs.
	Arch string

	config v1.Config
	layer  bytes.Buffer
	files  *tar.Writer
	added  map[string]bool
	// err is the first failure to add a file, which Write reports.
	err error
}

func newImage(config v1.Config) *Image {
	img := &Image{Arch: runtime.GOARCH, config: config, added: map[string]bool{".": true}}
	img.files = tar.NewWriter(&img.layer)
	return img
}

// Write saves the image as an archive that docker load and ctr images import read.
// The layer is left uncompressed, which is the quicker for both sides.
func (img *Image) Write(archive, tag string) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	if err := errors.Join(img.err, img.files.Close()); err != nil {
		return fmt.Errorf("image %s: %w", tag, err)
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: img.Arch, Config: img.config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return err
	}
	whole, err := mutate.AppendLayers(base, static.NewLayer(img.layer.Bytes(), types.DockerUncompressedLayer))
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, ref, whole)
}

func (img *Image) add(header tar.Header, content []byte) {
	header.Name = strings.TrimPrefix(header.Name, "/")
	if img.err != nil || img.added[header.Name] {
		return
	}
	img.added[header.Name] = true
	img.dir(path.Dir(header.Name), 0o755)
	header.Size = int64(len(content))
	if img.err = img.files.WriteHeader(&header); img.err == nil {
		_, img.err = img.files.Write(content)
	}
}

func (img *Image) dir(dir string, mode int64) {
	img.add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: mode}, nil)
}

func (img *Image) link(link, target string) {
	img.add(tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target, Mode: 0o777}, nil)
}

func (img *Image) file(file string, mode fs.FileMode, content []byte) {
	img.add(tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: int64(mode)}, content)
}

// copy adds one of this machine's files.
func (img *Image) copy(file string, mode fs.FileMode, from string) {
	content, err := os.ReadFile(from)
	img.fail(err)
	img.file(file, mode, content)
}

func (img *Image) fail(err error) {
	if img.err == nil {
		img.err = err
	}
}
