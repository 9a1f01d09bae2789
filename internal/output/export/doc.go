// Package export writes event logs as Parquet tables, for DuckDB or Spark to query.
//
// Each attempt has one file in each table, which is replaced whole, and one
// marker that names its log. The marker lets the next export skip a log that
// has not changed, and finish what an interrupted one began. docs/fleet.md
// describes the tables.
//
// The Parquet library is large, so only the command imports this package.
package export
