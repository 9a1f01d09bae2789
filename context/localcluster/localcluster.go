package localcluster

import (
	"github.com/nats-io/nats-server/v2/server"

	"github.com/sparklog/sparklog/context/internal/cluster"
	"github.com/sparklog/sparklog/internal/nats/natsserver"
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
