package storagetest

import (
	"errors"
	"sync"
	"testing"
)

// The causes of a [Memory]'s failures.
var (
	ErrInjected = errors.New("injected failure")
	ErrFull     = errors.New("no space left in the store")
)

// Operations returns how many operations have begun.
func (m *Memory) Operations() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ops
}

// OpenFiles returns how many readers and files have not been closed.
func (m *Memory) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.openFiles
}

// Before calls fault just before the nth operation, which fails with any error
// that fault returns.
func (m *Memory) Before(n int, fault func() error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults[n] = fault
}

// Fail makes the nth operation fail with [ErrInjected].
func (m *Memory) Fail(n int) { m.Before(n, func() error { return ErrInjected }) }

// Hang holds the nth operation until release is called, and then lets it take
// effect. Like a dead mount, it takes no notice of its context.
func (m *Memory) Hang(n int) (release func()) {
	released := make(chan struct{})
	m.Before(n, func() error {
		<-released
		return nil
	})
	return sync.OnceFunc(func() { close(released) })
}

// FillAfter lets the store take n more bytes. The write that passes them is cut
// short with [ErrFull].
func (m *Memory) FillAfter(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.room = n
}

// Crash returns a new store with what a power cut at this moment would leave: no
// byte and no file name that was not synced.
func (m *Memory) Crash(t testing.TB) *Memory {
	after := NewMemory(t)
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, n := range m.durable {
		kept := &node{isDir: n.isDir, data: n.data[:n.synced:n.synced], flushed: n.synced, synced: n.synced, modified: n.modified}
		after.nodes[name], after.durable[name] = kept, kept
	}
	return after
}
