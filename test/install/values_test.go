package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pvkeeper/pvkeeper/test/internal/cluster"
	"github.com/pvkeeper/pvkeeper/test/internal/repo"
)

func TestAValuesFileIsNeverMisread(t *testing.T) {
	s := bed.Sandbox(t)
	render := func(values string, flags ...string) cluster.Result {
		file := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(file, []byte(values), 0o600))
		return s.Helm(append([]string{"template", "pvkeeper", repo.Path("deploy/chart"), "--set=image.repository=r", "-f", file}, flags...)...)
	}
	for values, named := range map[string]string{
		"admissionPolicies:\n  enabled:":                        "enabled",
		"recycler:\n  scrubPods:\n    allowedUIDs:\n      max:": "max",
		"image: {tag: 1.0}":                                     "image.tag in quotes",
		"recycler: {defaults: {rootMode: 0777}}":                "rootMode",
	} {
		assert.Contains(t, render(values).Exits(1).Stderr, named)
	}
	assert.Contains(t, render("recycler:\n  defaults:\n    exclude:").OK(), `"--default=exclude="`)
	assert.Contains(t, render("", "--set=image.tag=20261225").OK(), `"r:20261225"`)
}
