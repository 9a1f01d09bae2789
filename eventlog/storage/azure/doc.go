// Package azure keeps event logs in Azure Blob Storage and Data Lake Storage.
// Importing it registers the schemes abfss, abfs, wasbs and wasb with package
// storage:
//
//	import _ "github.com/sparklog/sparklog/eventlog/storage/azure"
//
// It takes Hadoop's fs.azure.* settings, and where they give no credentials,
// those that the Azure SDK finds. Every scheme goes to the account's blob
// endpoint over TLS. A file is a block blob, and grows at each flush.
// docs/storage.md lists the settings.
package azure
