// Package pages serves the web pages of the history server and of a live application.
//
// A page is a function that adds sections to a view. A section holds blocks:
// facts, a table, a notice, a chart. Each kind of block is a plain value, drawn
// by the template that it names, and only the templates write
// markup, so text from a log is escaped in one way everywhere.
//
// Blocks are built while the store is held for reading, and drawn afterwards.
// Every block bounds its own size: tables are paged, charts merge what is too
// fine to see, and long texts are clipped. All that a reader chooses is in the
// URL, and the pages work without their script, which adds local times,
// updates in place, and dragging.
package pages
