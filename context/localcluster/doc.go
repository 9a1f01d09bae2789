// Package localcluster links the embedded NATS server, which the master local-cluster[workers,cores,MiB] needs:
//
//	import _ "github.com/sparklog/sparklog/context/localcluster"
//
// The context then runs a private server on loopback and starts the program again as each
// worker, so main must begin with worker.Main. A worker that dies is replaced, and all end with the context.
package localcluster
