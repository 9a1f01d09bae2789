// Package storagetest tests storage back ends and the code that uses them.
//
// [Run] is the suite that every [storage.Store] passes. [Memory] is a store that
// fails, hangs, fills up and loses power on request.
package storagetest
