// Package facts works out how an application ended, why, and where its time went.
//
// Every function takes a [status.App] that the caller holds for reading, and
// returns plain data that stays valid afterwards. Times are milliseconds.
package facts
