package scrubber

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ValidateExclude refuses a glob that is malformed or could match nothing
// inside a volume, since what it was meant to protect would be deleted.
func ValidateExclude(glob string) error {
	_, err := parseGlob(glob)
	return err
}

// parseGlob accepts "/a", "./a" and "a/" for "a".
func parseGlob(glob string) (string, error) {
	clean := strings.TrimPrefix(path.Clean("/"+glob), "/")
	switch {
	case slices.Contains(strings.Split(glob, "/"), ".."):
		return "", fmt.Errorf("exclude %q has \"..\" in it; give a path relative to the volume's root", glob)
	case clean == "":
		return "", fmt.Errorf("exclude %q names nothing inside the volume; give a path such as .snapshot", glob)
	case strings.ContainsRune(glob, 0) || !doublestar.ValidatePattern(clean):
		return "", fmt.Errorf("exclude %q is not a valid glob; put a backslash before a literal [, { or \\", glob)
	}
	return clean, nil
}

// globs are the paths to leave.
type globs struct {
	patterns []string
	// depth is the deepest level at which any can match, or -1 for any level.
	depth int
}

func parseGlobs(exclude []string) (globs, error) {
	var g globs
	for _, glob := range exclude {
		pattern, err := parseGlob(glob)
		if err != nil {
			return globs{}, err
		}
		g.patterns = append(g.patterns, pattern)
		if g.depth < 0 || strings.Contains(pattern, "**") {
			g.depth = -1
		} else {
			g.depth = max(g.depth, strings.Count(pattern, "/")+1)
		}
	}
	return g, nil
}

// reach spares most entries the building of their path.
func (g globs) reach(depth int) bool { return g.depth < 0 || depth <= g.depth }

// match also takes each pattern literally: whoever excludes "a[1]" and has a
// file of that name means it.
func (g globs) match(path string) bool {
	return slices.ContainsFunc(g.patterns, func(pattern string) bool {
		return pattern == path || doublestar.MatchUnvalidated(pattern, path)
	})
}
