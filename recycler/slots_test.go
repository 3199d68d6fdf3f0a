package recycler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSlotsGoToWaitingVolumesInOrder(t *testing.T) {
	var woken []string
	s := &slots{limit: 2, wake: func(name string) { woken = append(woken, name) }}
	require.NoError(t, s.seed(func() ([]string, error) { return []string{"inherited"}, nil }))
	assert.True(t, s.acquire("first"))
	for _, name := range []string{"gives up", "second", "third", "second"} {
		assert.False(t, s.acquire(name))
	}

	s.release("gives up")
	s.release("inherited")
	assert.Equal(t, []string{"inherited", "second"}, woken)
	assert.False(t, s.acquire("third"))
	assert.True(t, s.acquire("second"))
}
