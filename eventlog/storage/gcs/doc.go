// Package gcs keeps event logs in Google Cloud Storage. Importing it registers
// the scheme gs with package storage:
//
//	import _ "github.com/sparklog/sparklog/eventlog/storage/gcs"
//
// It takes the fs.gs.* settings of Hadoop's connector, and by default Google's
// application default credentials. GCS cannot append: an open file's object is
// replaced as it grows, spark.eventLog.uploadInterval after a flush.
// docs/storage.md lists the settings.
//
// Google's oauth2 library signs in, and the few calls of the JSON API are made
// directly: Google's storage client would link gRPC and OpenTelemetry into every
// program.
package gcs
