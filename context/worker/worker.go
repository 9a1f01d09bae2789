package worker

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/cluster"
)

// Main makes the process a worker if the variable SPARKLOG_WORKER is set, by a deployment or by a local-cluster master.
// It then serves with the settings of [conf.New] until SIGINT or SIGTERM, and exits. Otherwise it returns at once.
// Call it first in main, or in TestMain.
func Main() {
	served, err := cluster.Main()
	if err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
	if served {
		os.Exit(0)
	}
}

// Serve runs a worker for the NATS servers in spark.master until ctx ends, and then tells
// its drivers and returns nil. It is for a program that decides by itself when to be one.
// It fails if no server answers at first; later outages are waited out. logger may be nil.
func Serve(ctx context.Context, c *conf.SparkConf, logger *slog.Logger) error {
	return cluster.Serve(ctx, c, cmp.Or(logger, slog.Default()))
}
