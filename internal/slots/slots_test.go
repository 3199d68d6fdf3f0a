package slots

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func object(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
}

type recordingQueue struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	woken []string
}

func (q *recordingQueue) Add(r reconcile.Request) { q.woken = append(q.woken, r.Name) }

func start(t *testing.T, limit int, inherited ...reconcile.Request) (*Slots, *recordingQueue) {
	s, queue := New(limit), &recordingQueue{}
	require.NoError(t, s.Source(func(context.Context) ([]reconcile.Request, error) { return inherited, nil }).Start(t.Context(), queue))
	return s, queue
}

func TestSlotsGoToWaitersInOrder(t *testing.T) {
	s, queue := start(t, 1)
	assert.True(t, s.Acquire(object("first")))
	for _, name := range []string{"gives up", "second", "third", "second"} {
		assert.False(t, s.Acquire(object(name)))
	}
	assert.Equal(t, 3, s.Waiting())

	s.Release(object("gives up"))
	s.Release(object("first"))
	assert.False(t, s.Acquire(object("newcomer")))
	assert.False(t, s.Acquire(object("third")))
	assert.True(t, s.Acquire(object("second")))
	s.Release(object("second"))
	assert.Equal(t, []string{"second", "third"}, queue.woken)
	assert.Equal(t, []reconcile.Request{object("third")}, s.Holders())
}

func TestThePodsOfAnEarlierLeaderCountEvenAboveTheLimit(t *testing.T) {
	s, queue := start(t, 1, object("a"), object("b"))
	assert.False(t, s.Acquire(object("c")))
	s.Release(object("a"))
	assert.Equal(t, []string{"a", "b"}, queue.woken)
	s.Release(object("b"))
	assert.Equal(t, []string{"a", "b", "c"}, queue.woken)
}
