package conf

// FollowSymlinks is the setting for links in a local source.
var FollowSymlinks = declare("spark.history.fs.followSymlinks", boolean, "false",
	"Whether symbolic links inside a local source are followed. Anyone who can write there can then read any file "+
		"that the server can. Not a setting of Spark's.")

// Settings that say who signs in to a Kerberized HDFS.
var (
	KerberosPrincipal = declare("spark.kerberos.principal", text, "",
		"The Kerberos principal that reads and writes HDFS. If unset, the ticket cache is used.")
	KerberosKeytab = declare("spark.kerberos.keytab", text, "",
		"The file that holds the keys of `spark.kerberos.principal`.")
	HistoryKerberos = declare("spark.history.kerberos.enabled", boolean, "false",
		"Whether `spark.history.kerberos.principal` and its keytab are used for HDFS, rather than `spark.kerberos.*`.")
	HistoryKerberosPrincipal = declare("spark.history.kerberos.principal", text, "",
		"The history server's Kerberos principal.")
	HistoryKerberosKeytab = declare("spark.history.kerberos.keytab", text, "",
		"The file that holds the keys of `spark.history.kerberos.principal`.")
)
