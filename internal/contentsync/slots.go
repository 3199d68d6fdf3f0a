package contentsync

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// slots caps the sync pods that are starting or working, first come first served.
// It counts in memory, since the cache would show a new pod too late.
type slots struct {
	limit int
	// wake tells a waiter that it now holds a slot.
	wake func(types.NamespacedName)

	mu      sync.Mutex
	holders map[types.NamespacedName]bool
	waiters []types.NamespacedName
}

func newSlots(limit int) *slots {
	return &slots{limit: limit, holders: map[types.NamespacedName]bool{}}
}

// acquire reports that key holds a slot. If not, key is in the queue.
func (s *slots) acquire(key types.NamespacedName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.holders[key] || len(s.holders) < s.limit:
		s.holders[key] = true
	case !slices.Contains(s.waiters, key):
		s.waiters = append(s.waiters, key)
	}
	s.measure()
	return s.holders[key]
}

// hold counts a pod that exists already, even above the limit.
func (s *slots) hold(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveQueue(key)
	s.holders[key] = true
	s.measure()
}

// release gives up key's slot, or its place in the queue.
func (s *slots) release(key types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveQueue(key)
	delete(s.holders, key)
	for len(s.waiters) > 0 && len(s.holders) < s.limit {
		next := s.waiters[0]
		s.waiters, s.holders[next] = s.waiters[1:], true
		s.wake(next)
	}
	s.measure()
}

func (s *slots) leaveQueue(key types.NamespacedName) {
	s.waiters = slices.DeleteFunc(s.waiters, func(waiter types.NamespacedName) bool { return waiter == key })
}

func (s *slots) measure() {
	activePods.Set(float64(len(s.holders)))
	queuedRuns.Set(float64(len(s.waiters)))
}
