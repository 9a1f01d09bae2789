// Package conf holds an application's settings under Spark's own keys.
//
// A [SparkConf] maps keys to text. [New] fills one from
// $SPARK_CONF_DIR/spark-defaults.conf and then from the environment, so that an
// operator can change a setting without changing the program; [Empty] reads
// nothing. What is set later wins.
//
// In the environment a setting is a variable named after its key, in the same
// letter case, with "_" for ".", "__" for "_" and "___" for "-":
//
//	spark_eventLog_enabled=true ./job
//
// A variable whose name starts with "spark." is taken as it stands.
//
// Each setting that sparklog understands is declared once, as a [Setting] with
// its type, default and description. Reading one parses the text, and an error
// names the key and what it accepts. Keys that are not declared are kept and
// never checked.
//
// Setters can be chained, so they return no error. A file that cannot be loaded
// is reported by [SparkConf.Validate] and by every read of a Setting.
//
// A SparkConf is safe for concurrent use.
package conf

//go:generate go run ./internal/gendocs ../docs/settings.md
