// Package bustest helps to test code that posts to a listener bus, or listens to one. [New] makes a bus that is
// drained and checked when the test ends, and a [Recorder] keeps what it hears. Both work under testing/synctest.
package bustest
