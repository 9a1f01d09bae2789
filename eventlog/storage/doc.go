// Package storage is how event logs reach a file system or an object store.
//
// [Open] turns a path or a URL into a [Store] and a path inside it. Local files
// are built in. Any other back end is a package of its own that calls [Register]
// when it is imported, as database/sql drivers do, so a program links only the
// SDKs that it asks for.
//
// Paths inside a store are separated by slashes; join them with [path.Join].
// Errors name the path, and match [io/fs.ErrNotExist] and [io/fs.ErrExist] where
// those apply. Package storagetest holds the suite that every back end passes.
package storage
