// Command etcd is the test cluster's store. Debian's etcd is too old for the API server's watches.
// It is a program of its own so that test binaries need not link it.
package main

import (
	"log"
	"os"

	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: etcd DATA-DIRECTORY")
	}
	config := embed.NewConfig()
	config.Dir = os.Args[1]
	config.UnsafeNoFsync = true
	config.LogLevel = "error"
	server, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(<-server.Err())
}
