package image

import (
	"archive/tar"
	"errors"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// WriteIndex saves images of several architectures under one name, as an OCI archive.
func WriteIndex(archive, tag string, images ...*Image) error {
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	var index v1.ImageIndex = empty.Index
	for _, img := range images {
		single, err := img.oci(filepath.Join(dir, img.Arch+".tar"), tag)
		if err != nil {
			return err
		}
		platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: img.Arch}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: single, Descriptor: platform})
	}
	root, err := layout.Write(filepath.Join(dir, "layout"), empty.Index)
	if err != nil {
		return err
	}
	if err := root.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})); err != nil {
		return err
	}
	return tarDirectory(archive, string(root))
}

// oci is the image that Write saves, with OCI's media types and a compressed layer.
func (img *Image) oci(scratch, tag string) (v1.Image, error) {
	if err := img.Write(scratch, tag); err != nil {
		return nil, err
	}
	saved, err := tarball.ImageFromPath(scratch, nil)
	if err != nil {
		return nil, err
	}
	config, configErr := saved.ConfigFile()
	layers, layersErr := saved.Layers()
	if err := errors.Join(configErr, layersErr); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(layers[0].Uncompressed, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	oci, err := mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
	if err != nil {
		return nil, err
	}
	return mutate.ConfigFile(oci, config)
}

func tarDirectory(archive, dir string) error {
	file, err := os.Create(archive)
	if err != nil {
		return err
	}
	files := tar.NewWriter(file)
	return errors.Join(files.AddFS(os.DirFS(dir)), files.Close(), file.Close())
}
