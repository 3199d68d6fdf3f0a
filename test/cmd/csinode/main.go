// Csinode is the node plugin of the test cluster's CSI driver.
package main

import (
	"flag"
	"log"

	"github.com/pvkeeper/pvkeeper/test/internal/csinode"
)

func main() {
	var p csinode.Plugin
	flag.StringVar(&p.Node, "node", "", "the node's name")
	flag.StringVar(&p.KubeletDir, "kubelet-dir", "", "the kubelet's root directory")
	flag.StringVar((*string)(&p.Bus), "bus", "", "the directory where attached disks appear")
	flag.Parse()
	log.Fatal(p.Serve())
}
