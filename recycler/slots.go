package recycler

import (
	"slices"
	"sync"
)

// slots caps the scrubs that run at once. Volumes wait in order of arrival, without polling.
type slots struct {
	limit int
	// wake has a volume reconciled.
	wake func(name string)

	mu      sync.Mutex
	seeded  bool
	held    []string
	waiting []string
}

// seed counts in, once, the scrubs that were running before this process.
func (s *slots) seed(running func() ([]string, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seeded {
		return nil
	}
	names, err := running()
	s.held, s.seeded = names, err == nil
	for _, name := range names {
		s.wake(name) // Its PV may be gone, and then nothing else would free the slot.
	}
	return err
}

// acquire reports whether the volume has a slot. If not, it is woken when it has.
func (s *slots) acquire(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case slices.Contains(s.held, name):
		return true
	case len(s.held) < s.limit:
		s.held = append(s.held, name)
		return true
	case !slices.Contains(s.waiting, name):
		s.waiting = append(s.waiting, name)
	}
	return false
}

// release gives up the volume's slot, or its place in the queue.
func (s *slots) release(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	same := func(other string) bool { return other == name }
	s.held, s.waiting = slices.DeleteFunc(s.held, same), slices.DeleteFunc(s.waiting, same)
	for len(s.held) < s.limit && len(s.waiting) > 0 {
		next := s.waiting[0]
		s.held, s.waiting = append(s.held, next), s.waiting[1:]
		s.wake(next)
	}
}

func (s *slots) holders() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.held)
}
