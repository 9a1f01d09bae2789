package status

import (
	"sync"
	"sync/atomic"
)

// AppStatusStore holds what is known of one application attempt.
type AppStatusStore struct {
	mu      sync.RWMutex
	app     App
	changes atomic.Uint64
}

// NewStore returns an empty store.
func NewStore() *AppStatusStore { return &AppStatusStore{} }

// Read calls f while no event is applied. f must not change the App, keep any
// part of it but strings, or wait for anything slow: the listener waits for f.
func (s *AppStatusStore) Read(f func(*App)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f(&s.app)
}

// Changes counts the events applied, so that a reader can tell whether to look again.
func (s *AppStatusStore) Changes() uint64 { return s.changes.Load() }
