package status

import (
	"sync"
	"sync/atomic"
)

// AppStatusStore holds what is known of one application attempt.
type AppStatusStore struct {
	mu        sync.RWMutex
	preparing sync.Mutex // among readers, the first of whom applies what the listener has put off
	app       App
	changes   atomic.Uint64
	footprint atomic.Int64
}

// NewStore returns an empty store.
func NewStore() *AppStatusStore { return &AppStatusStore{} }

// Read calls f while no event is applied. f must not change the App, keep any
// part of it but strings, or wait for anything slow: the listener waits for f.
func (s *AppStatusStore) Read(f func(*App)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.prepare()
	f(&s.app)
}

// prepare applies the changes that the listener has put off. It has work only
// after an event, and so never while another reader is using the App.
func (s *AppStatusStore) prepare() {
	s.preparing.Lock()
	defer s.preparing.Unlock()
	s.app.updateJobCounts()
	s.app.applyAllEdits()
	s.publishFootprint()
}

// Changes counts the events applied, so that a reader can tell whether to look again.
func (s *AppStatusStore) Changes() uint64 { return s.changes.Load() }

// Footprint estimates the bytes of memory that the store and its listener hold.
// It takes constant time and no lock, so it may be called after every event.
func (s *AppStatusStore) Footprint() int64 { return sizeOf[AppStatusStore]() + s.footprint.Load() }

func (s *AppStatusStore) publishFootprint() {
	if s.footprint.Load() != s.app.size {
		s.footprint.Store(s.app.size)
	}
}
