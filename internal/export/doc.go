// Package export writes event logs as Parquet tables, for DuckDB or Spark to query.
//
// Each attempt has one file in each table, which is replaced whole, so an export
// may be interrupted and run again. An empty marker for each log, written last,
// lets the next export pass over the logs that have not changed. docs/fleet.md
// describes the tables.
//
// The Parquet library is large, so only the command imports this package.
package export
