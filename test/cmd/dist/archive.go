package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

// writeArchive records no times or owners, so that the same build gives the same
// checksum, and no links, which krew refuses.
func writeArchive(path, binary string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(file)
	archive := tar.NewWriter(compressed)
	err = addFile(archive, binary, 0o755)
	for _, name := range []string{"README.md", "LICENSE"} {
		if docErr := addFile(archive, repo.Path(name), 0o644); !errors.Is(docErr, fs.ErrNotExist) {
			err = errors.Join(err, docErr)
		}
	}
	return errors.Join(err, archive.Close(), compressed.Close(), file.Close())
}

func addFile(archive *tar.Writer, path string, mode int64) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: filepath.Base(path), Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
