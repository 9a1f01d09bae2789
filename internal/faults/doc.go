// Package faults holds only tests: those that break the product from outside, across
// its packages. Each is seeded, and small unless -size says otherwise.
// docs/faults.md describes them.
package faults
