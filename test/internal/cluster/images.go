package cluster

import (
	"path"

	"github.com/pvkeeper/pvkeeper/test/internal/image"
	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

// The images on every node.
const (
	PvkeeperImage = "localhost/pvkeeper:test"
	BusyboxImage  = "localhost/busybox:test"
	NginxImage    = "localhost/nginx:test"
	pauseImage    = "localhost/pause:test"
)

func writeImages() error {
	for tag, img := range map[string]*image.Image{
		PvkeeperImage: image.Pvkeeper(pvkeeperBinary()),
		BusyboxImage:  image.Busybox(),
		NginxImage:    image.Nginx(),
		pauseImage:    image.Pause(),
	} {
		if err := img.Write(state("images", path.Base(tag)), tag); err != nil {
			return err
		}
	}
	return nil
}

func pvkeeperBinary() string { return repo.Path("bin", "pvkeeper") }
