package conf

import (
	"regexp"
	"strings"
)

// Settings of any connection to NATS. None is a setting of Spark's.
var (
	NATSCredentials = declare("spark.nats.credentials", text, "",
		"The path of a NATS credentials file, which holds a user's JWT and seed.")
	NATSNKey = declare("spark.nats.nkey", text, "",
		"The path of a file that holds a user's NKey seed.")
	NATSToken = declare("spark.nats.token", text, "",
		"The token to give the NATS server. `${env:NAME}` keeps it off the command line.")
	NATSUser = declare("spark.nats.user", text, "",
		"The user to give the NATS server.")
	NATSPassword = declare("spark.nats.password", text, "",
		"That user's password.")
	NATSTLSCA = declare("spark.nats.tls.ca", text, "",
		"The path of the PEM certificates to trust in place of the system's. Setting it requires TLS.")
	NATSTLSCert = declare("spark.nats.tls.cert", text, "",
		"The path of the client's PEM certificate, for a server that asks for one.")
	NATSTLSKey = declare("spark.nats.tls.key", text, "",
		"The path of that certificate's key.")
)

// Settings of the stream of events. None is a setting of Spark's.
var (
	NATSURL = declare("spark.eventLog.nats.url", text, "",
		"The NATS servers, separated by commas, that get each line of the event log. It needs no `spark.eventLog.enabled`.")
	NATSStream = declare("spark.eventLog.nats.stream", text.where("made of letters, digits, - and _", isNATSName), "SPARK_EVENTS",
		"The JetStream stream that holds all applications.")
	NATSSubjectPrefix = declare("spark.eventLog.nats.subjectPrefix",
		text.where("names of letters, digits, - and _, joined by dots", isNATSPrefix), "spark.events",
		"What each subject begins with.")
	NATSReplicas = declare("spark.eventLog.nats.replicas", integer.where("from 1 to 5", func(n int) bool { return n >= 1 && n <= 5 }), "",
		"The copies of a stream that has to be created: by default 3 on a cluster, and otherwise 1.")
	NATSMaxAge = declare("spark.eventLog.nats.maxAge", positive(duration("s")), "7d",
		"How long a stream that has to be created keeps a message.")
	NATSMaxBytes = declare("spark.eventLog.nats.maxBytes", positive(size("b")), "10g",
		"The size at which a stream that has to be created drops its oldest messages.")
	NATSBacklog = declare("spark.eventLog.nats.backlog", positive(size("b")), "256m",
		"The memory in which an application's lines wait, compressed, for a slow or absent NATS. Lines that do not fit become a gap.")
	NATSStopTimeout = declare("spark.eventLog.nats.stopTimeout", positive(duration("s")), "30s",
		"How long a stopping application waits for NATS to take its backlog.")
	NATSTimeout = declare("spark.eventLog.nats.timeout", positive(duration("s")), "2m",
		"How long publishing or reading goes on trying without progress, unless it is following.")
	NATSGapWait = declare("spark.eventLog.nats.gapWait", positive(duration("s")), "1m",
		"How long a subscriber holds back a log's later lines for a missing one before it reports a gap.")
)

// A counted repeat would be clearer, but compiling it took every command half a millisecond.
var natsName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func isNATSName(s string) bool { return len(s) <= 200 && natsName.MatchString(s) }

func isNATSPrefix(s string) bool {
	for name := range strings.SplitSeq(s, ".") {
		if !isNATSName(name) {
			return false
		}
	}
	return len(s) <= 200
}
