// Package slots caps the worker pods that a controller runs at once.
package slots

import (
	"context"
	"slices"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Slots go to objects in order of arrival, without polling. They are counted
// in memory, since a cache would show a new pod too late.
type Slots struct {
	limit int

	mu            sync.Mutex
	wake          func(reconcile.Request)
	held, waiting []reconcile.Request
}

// New returns limit slots. Their controller must watch Source.
func New(limit int) *Slots { return &Slots{limit: limit} }

// Source has an object reconciled when its turn comes. Before the controller's
// first pass, it counts in the objects for which an earlier leader left a pod.
func (s *Slots) Source(inherited func(context.Context) ([]reconcile.Request, error)) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		s.mu.Lock()
		s.wake = queue.Add
		s.mu.Unlock()
		objects, err := inherited(ctx)
		for _, object := range objects {
			s.Hold(object)
			queue.Add(object) // It may be gone, and then nothing else would free the slot.
		}
		return err
	})
}

// Acquire reports whether object has a slot. If not, it is in the queue for one.
func (s *Slots) Acquire(object reconcile.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.held, object) && len(s.held) >= s.limit {
		s.waiting = with(s.waiting, object)
		return false
	}
	s.held = with(s.held, object)
	return true
}

// Hold counts a pod that exists already, even above the limit.
func (s *Slots) Hold(object reconcile.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.waiting = with(s.held, object), without(s.waiting, object)
}

// Release gives up object's slot, or its place in the queue.
func (s *Slots) Release(object reconcile.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.waiting = without(s.held, object), without(s.waiting, object)
	for len(s.held) < s.limit && len(s.waiting) > 0 {
		next := s.waiting[0]
		s.held, s.waiting = append(s.held, next), s.waiting[1:]
		s.wake(next)
	}
}

// Limit is the number of slots.
func (s *Slots) Limit() int { return s.limit }

// Holders returns the objects that have a slot.
func (s *Slots) Holders() []reconcile.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.held)
}

// Waiting counts the objects in the queue.
func (s *Slots) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting)
}

func with(objects []reconcile.Request, object reconcile.Request) []reconcile.Request {
	if slices.Contains(objects, object) {
		return objects
	}
	return append(objects, object)
}

func without(objects []reconcile.Request, object reconcile.Request) []reconcile.Request {
	return slices.DeleteFunc(objects, func(other reconcile.Request) bool { return other == object })
}
