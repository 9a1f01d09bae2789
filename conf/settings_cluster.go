package conf

import (
	"strings"
	"time"
)

// Settings of an application whose executors are in other processes.
var (
	CoresMax = declare("spark.cores.max", positive(integer), "",
		"The most cores that an application takes from workers. If unset, all that are free.")
	ExecutorCores = declare("spark.executor.cores", positive(integer), "",
		"The cores of each executor. If unset, a worker starts one executor with all its free cores.")
	RegisteredRatio = declare("spark.scheduler.minRegisteredResourcesRatio", fraction, "0",
		"The share of `spark.cores.max` that the start-up waits for. It waits for one executor in any case.")
	RegisteredWait = declare("spark.scheduler.maxRegisteredResourcesWaitingTime", positive(duration("ms")), "30s",
		"How long the start-up waits for executors, and a job for any executor at all. With none by then, it fails.")
)

// Settings of workers, and of the pool in which they meet drivers. None is a setting of Spark's.
var (
	ClusterPool = declare("spark.cluster.pool", text.where("at most 64 letters, digits and -", isPoolName), "default",
		"The name under which drivers and workers find each other in a NATS account. Give each program its own.")
	ClusterReplicas = declare("spark.cluster.replicas", integer.where("from 1 to 5", func(n int) bool { return n >= 1 && n <= 5 }), "",
		"The copies that NATS keeps of shuffle output, broadcasts and files: by default 3, or as many as it has servers for.")
	ClusterLease = declare("spark.cluster.lease",
		duration("s").where("at least 1s", func(d time.Duration) bool { return d >= time.Second }), "10m",
		"How long a dead driver's data stays in NATS before another driver or a worker removes it.")
	ClusterReconnectWait = declare("spark.cluster.reconnectWait", positive(duration("ms")), "3s",
		"How long an executor or a driver may be without a connection, while NATS itself answers, before the other gives it up.")
	WorkerCores = declare("spark.worker.cores", positive(integer), "",
		"The cores that a worker offers. If unset, all that its process may use.")
	WorkerMemory = declare("spark.worker.memory", positive(size("m")), "",
		"The sum of `spark.executor.memory` that a worker offers. If unset, only cores limit its executors.")
)

// isPoolName leaves out the underscore, which ends the pool's name in that of a stream.
func isPoolName(s string) bool { return len(s) <= 64 && isNATSName(s) && !strings.Contains(s, "_") }
