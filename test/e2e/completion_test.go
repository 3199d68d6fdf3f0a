package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCompletionOffersNamesFromTheCluster(t *testing.T) {
	t.Parallel()
	s := bed.Sandbox(t)
	pv := s.Volume("data")
	s.Create(pv)
	assert.Equal(t, pv.Name+"\n:4\n", s.Pvkeeper("__complete", "recycle", pv.Name[:len(pv.Name)-1]).OK())
	assert.Contains(t, s.Pvkeeper("__complete", "doctor", "-n", "kube-").OK(), "kube-system\n")
	assert.Contains(t, s.Pvkeeper("__complete", "doctor", "-n", "pvkeeper-system", "").OK(), "pvkeeper-")
}
