// Package hdfs keeps event logs in HDFS. Importing it registers the scheme hdfs
// with package storage:
//
//	import _ "github.com/sparklog/sparklog/eventlog/storage/hdfs"
//
// It uses Hadoop's own protocol and needs no Java. It takes core-site.xml,
// hdfs-site.xml and spark.hadoop.*, fails over between namenodes, and signs in
// with a Kerberos keytab, a ticket cache or a delegation token. A flush is
// Hadoop's hflush, and a sync its hsync. docs/storage.md lists the settings.
package hdfs
