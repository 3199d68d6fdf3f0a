// Command tools installs the programs that the named make targets need and the PATH lacks.
package main

import (
	"log"
	"os"

	"github.com/pvkeeper/pvkeeper/test/internal/tools"
)

func main() {
	log.SetFlags(0)
	if err := tools.Install(os.Stderr, os.Args[1:]...); err != nil {
		log.Fatal(err)
	}
}
