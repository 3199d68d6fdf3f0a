//go:build !linux

package main

import "errors"

func prepareCluster() error { return errors.New("a cluster needs Linux") }

func onCluster() int { return 1 }
