package main

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"
)

// The two pages have one size, which is all that some tools compare.
const (
	firstPage  = "<h1>Release 1</h1>\n"
	secondPage = "<h1>Release 2</h1>\n"
	script     = "console.log('hello')\n"
)

// workshop is a temporary directory in which commands run.
type workshop struct {
	*stage
	dir string
}

func byHand(s *stage) {
	dir, err := os.MkdirTemp("", "pvkeeper-demo")
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, os.RemoveAll(dir)) })
	w := workshop{s, dir}
	w.scrub()
	w.sync()
	heading("Left out")
	say("Without a cluster there were no PersistentVolumes, no pods that run as the files'",
		"owners, no ContentSync and no rollout. To see those, run make demo as root on Linux.")
}

func (w workshop) command(name string, args ...string) *exec.Cmd {
	if name == "pvkeeper" {
		self, err := os.Executable()
		require.NoError(w, err)
		name = filepath.Join(filepath.Dir(self), name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = w.dir
	// With keys of its own, pvkeeper does not look for the user's.
	cmd.Env = []string{"AWS_ACCESS_KEY_ID=demo", "AWS_SECRET_ACCESS_KEY=demo", "AWS_REGION=us-east-1"}
	return cmd
}

func (w workshop) scrub() {
	heading("Scrub")
	volume := filepath.Join(w.dir, "volume")
	for dir, mode := range map[string]fs.FileMode{"mysql": 0o700, ".keyring": 0} {
		dir = filepath.Join(volume, dir)
		require.NoError(w, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "data"), nil, 0o600), os.Chmod(dir, mode)))
	}
	say("A database has left a private directory, and a hidden one of mode 0000.")
	w.run(w.command("ls", "-lA", "volume"), 0)
	if os.Geteuid() != 0 {
		say("The command of Kubernetes' built-in recycler cannot empty it.")
		w.run(w.command("find", "volume", "-mindepth", "1", "-delete"), 1)
	}
	say("pvkeeper opens what is yours to open, and leaves nothing.")
	w.run(w.command("pvkeeper", "scrub", "volume"), 0)
	require.Empty(w, w.run(w.command("ls", "-A", "volume"), 0))
}

func (w workshop) sync() {
	heading("Sync")
	store := s3mem.New()
	require.NoError(w, store.CreateBucket("frontend"))
	server := httptest.NewServer(gofakes3.New(store).Server())
	defer server.Close()
	upload := func(file, content string) {
		modified := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
		_, err := store.PutObject("frontend", "site/"+file, modified, strings.NewReader(content), int64(len(content)), nil)
		require.NoError(w, err)
	}
	publish := func(page string) {
		upload("index.html", page)
		w.run(w.command("pvkeeper", "sync", "s3://frontend/site", "site", "--releases", "--endpoint", server.URL), 0)
		require.Equal(w, page, w.run(w.command("cat", "site/current/index.html"), 0))
	}

	say("An S3 server in this process holds a site. pvkeeper publishes it as a release.")
	upload("app.js", script)
	publish(firstPage)
	say("index.html changes, though not its size. Only that is fetched, and the link",
		"\"current\" moves in one step, so a reader never sees half a release.")
	publish(secondPage)
	w.run(w.command("ls", "site/releases"), 0)
}
