package syncer

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestFilter(t *testing.T) {
	paths := []string{"index.html", "a.map", "js/a.js", "js/a.map", "js/lib/b.js", "jsx"}
	for name, c := range map[string]struct{ include, exclude, want string }{
		"a glob is anchored at the root":  {exclude: "*.map", want: "index.html js/a.js js/a.map js/lib/b.js jsx"},
		"** reaches any depth":            {exclude: "**/*.map", want: "index.html js/a.js js/lib/b.js jsx"},
		"a directory covers what it has":  {exclude: "js", want: "index.html a.map jsx"},
		"however it is spelt":             {exclude: "./js/lib/ /js/a.*", want: "index.html a.map jsx"},
		"dir/** is not the file dir":      {exclude: "jsx/**", want: strings.Join(paths, " ")},
		"an exclusion beats an inclusion": {include: "js *.html", exclude: "**/*.map", want: "index.html js/a.js js/lib/b.js"},
	} {
		f, err := newFilter(Options{Include: strings.Fields(c.include), Exclude: strings.Fields(c.exclude)})
		require.NoError(t, err)
		var got []string
		for _, p := range paths {
			if f.selects(p) {
				got = append(got, p)
			}
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}

func pathOf(parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3), func(p []string) string { return path.Join(p...) })
}

func TestASkippedDirectoryHoldsNothingSelected(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, err := newFilter(Options{Exclude: []string{pathOf("a", "b", "*", "**").Draw(t, "glob")}})
		require.NoError(t, err)
		dir, below := pathOf("a", "b").Draw(t, "dir"), pathOf("a", "b").Draw(t, "below")
		require.False(t, f.skipsDir(dir) && f.selects(dir+"/"+below))
	})
}

func TestAClashIsFoundInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seen, added := newNames(), []string{}
		for _, name := range rapid.SliceOfDistinct(pathOf("a", "b", "a.b"), rapid.ID).Draw(t, "paths") {
			clashes := false
			for _, other := range added {
				clashes = clashes || strings.HasPrefix(name, other+"/") || strings.HasPrefix(other, name+"/")
			}
			require.Equal(t, clashes, seen.add(name) != nil, name)
			if clashes {
				return
			}
			added = append(added, name)
		}
	})
}
