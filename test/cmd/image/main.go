// Command image packs a pvkeeper binary into an image archive, without Docker.
package main

import (
	"flag"
	"log"
	"runtime"

	"github.com/pvkeeper/pvkeeper/test/internal/image"
)

func main() {
	log.SetFlags(0)
	binary := flag.String("binary", "", "a static Linux build of pvkeeper")
	arch := flag.String("arch", runtime.GOARCH, "the binary's architecture")
	tag := flag.String("tag", "pvkeeper:dev", "the image's name")
	archive := flag.String("o", "pvkeeper.tar", "the archive to write")
	flag.Parse()

	img := image.Pvkeeper(*binary)
	img.Arch = *arch
	if err := img.Write(*archive, *tag); err != nil {
		log.Fatal(err)
	}
}
