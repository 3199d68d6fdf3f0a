package syncer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/pvkeeper/pvkeeper/syncer"
)

func ExampleSync() {
	work, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(work)
	build, volume := filepath.Join(work, "build"), filepath.Join(work, "volume")
	_ = os.CopyFS(build, fstest.MapFS{"index.html": {Data: []byte("hello")}})

	for range 2 {
		result, err := syncer.Sync(context.Background(), volume, syncer.Options{Source: build, Releases: true})
		fmt.Println(result.Changed, result.Downloaded, err)
	}
	page, _ := os.ReadFile(filepath.Join(volume, "current", "index.html"))
	fmt.Println(string(page))
	// Output:
	// true 1 <nil>
	// false 0 <nil>
	// hello
}
