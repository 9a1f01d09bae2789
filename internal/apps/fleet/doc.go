// Package fleet ranks many applications by what they cost and how they ended.
//
// It reads only the summaries that the catalog holds, never a log, and sees only
// the applications that it is given, so access control stays with the provider.
package fleet
