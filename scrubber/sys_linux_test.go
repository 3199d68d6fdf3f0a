package scrubber

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestR4MountsAreSeenWithoutOpenat2(t *testing.T) {
	defer func(detect func() bool) { hasOpenat2 = detect }(hasOpenat2)
	hasOpenat2 = func() bool { return false }

	top, err := open(unix.AT_FDCWD, "/", handleFlags)
	require.NoError(t, err)
	defer closeFD(top)
	_, err = openDir(top, "proc")
	require.ErrorIs(t, err, unix.EXDEV)

	report, err := scrub(t.Context(), tree(t, "a/b/c"), Options{})
	require.NoError(t, err)
	assert.True(t, report.Clean)
}
