// Package localcluster links the embedded NATS server, which the master local-cluster[workers,cores,MiB] needs:
//
//	import _ "github.com/sparklog/sparklog/context/localcluster"
//
// The context then runs a private server on loopback and starts the program again as each
// worker, so main must begin with worker.Main. A worker that dies is replaced, and all end with the context.
package localcluster

import (
	"github.com/nats-io/nats-server/v2/server"

	"github.com/sparklog/sparklog/internal/cluster"
	"github.com/sparklog/sparklog/internal/natsserver"
)

func init() {
	cluster.StartServer = func(dir, token string) (string, func(), error) {
		s, err := natsserver.Start(dir, func(o *server.Options) { o.Authorization = token })
		if err != nil {
			return "", nil, err
		}
		return s.ClientURL(), s.Close, nil
	}
}
