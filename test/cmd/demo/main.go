// Command demo shows a recycle and a sync: on a real cluster where one can start, and else on temporary directories.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	noCluster := flag.Bool("no-cluster", false, "start no cluster, and install nothing")
	flag.Parse()

	reason := "you asked for none"
	if !*noCluster {
		err := prepareCluster()
		if err == nil {
			os.Exit(onCluster())
		}
		reason = err.Error()
	}
	fmt.Printf("\nThere will be no cluster: %s.\n", reason)
	os.Exit(perform(byHand))
}
