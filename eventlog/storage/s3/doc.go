// Package s3 keeps event logs in Amazon S3 and compatible stores. Importing it
// registers the schemes s3a, s3 and s3n with package storage:
//
//	import _ "github.com/sparklog/sparklog/eventlog/storage/s3"
//
// It takes Hadoop's fs.s3a.* settings, and where they give no credentials, those
// that the AWS SDK finds. S3 cannot append: an open file's object is replaced
// as it grows, spark.eventLog.uploadInterval after a flush. docs/storage.md lists
// the settings.
package s3
