package image_test

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pvkeeper/pvkeeper/test/internal/image"
)

func pack(t *testing.T) v1.Image {
	binary, archive := filepath.Join(t.TempDir(), "binary"), filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.WriteFile(binary, []byte("program"), 0o600))
	require.NoError(t, image.Pvkeeper(binary).Write(archive, "pvkeeper:dev"))
	packed, err := tarball.ImageFromPath(archive, nil)
	require.NoError(t, err)
	return packed
}

func TestTheImageHoldsOnlyTheBinaryAndCertificates(t *testing.T) {
	packed := pack(t)
	config, err := packed.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, v1.Config{Entrypoint: []string{"/pvkeeper"}, User: "65532:65532"}, config.Config)

	modes := map[string]int64{}
	for files := tar.NewReader(mutate.Extract(packed)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		modes[header.Name] = header.Mode
	}
	assert.Equal(t, map[string]int64{
		"pvkeeper": 0o755, "etc": 0o755, "etc/ssl": 0o755, "etc/ssl/certs": 0o755, "etc/ssl/certs/ca-certificates.crt": 0o644,
	}, modes)
}

func TestTheSameBinaryGivesTheSameImage(t *testing.T) {
	first, err := pack(t).ConfigName()
	require.NoError(t, err)
	second, err := pack(t).ConfigName()
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestAMissingBinaryWritesNoImage(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "image.tar")
	require.ErrorIs(t, image.Pvkeeper(archive+".absent").Write(archive, "pvkeeper:dev"), os.ErrNotExist)
	assert.NoFileExists(t, archive)
}
