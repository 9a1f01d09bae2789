package conf

import "net"

var port = integer.where("from 0 to 65535", func(n int) bool { return n >= 0 && n <= 65535 })

var hostAlone = text.where("without a port", func(s string) bool {
	_, _, err := net.SplitHostPort(s)
	return err != nil
})

// Settings that identify an application.
var (
	AppName = declare("spark.app.name", text, "",
		"The application's name, as lists and pages show it.")
	Master = declare("spark.master", text, "",
		"Where the application's tasks run, such as `local[*]`.")
)

// Settings of a Go application's driver.
var (
	AppID = declare("spark.app.id", text, "",
		"The application's id. If unset, the master makes one, such as `local-1798896085886`.")
	AppAttemptID = declare("spark.app.attempt.id", text, "",
		"The id of this attempt, for a program that is run again under the same `spark.app.id`.")
	LogConf = declare("spark.logConf", boolean, "false",
		"Whether the settings are logged at start-up, with secrets hidden.")
	ExtraListeners = declare("spark.extraListeners", list, "",
		"Listeners to add at start-up, by the names given to `RegisterListener`.")
	Files = declare("spark.files", list, "",
		"Files, as paths or URLs, that tasks can open by name.")
	Jars = declare("spark.jars", list, "",
		"Like `spark.files`, and listed as the classpath. Nothing loads them.")
	ShutdownHook = declare("spark.shutdown.hook.enabled", boolean, "false",
		"Whether SIGINT and SIGTERM stop a context made by `New`, and then end the process. `Run` ignores it. Not a setting of Spark's.")
	ShutdownTimeout = declare("spark.shutdown.timeout", positive(duration("ms")), "20s",
		"How long after SIGINT or SIGTERM `Run` and the shutdown hook wait for the program and its listeners before they complete the log.")

	DriverHost = declare("spark.driver.host", hostAlone, "",
		"The driver's host, as events name it. If unset, the machine's name.")
	DriverPort = declare("spark.driver.port", port, "0",
		"The driver's port, as the environment shows it. Nothing listens there.")
	DriverAllowMultiple = declare("spark.driver.allowMultipleContexts", boolean, "false",
		"Whether this context may start while another is active in the process.")
	DriverLogLocalDir = declare("spark.driver.log.localDir", text, "",
		"A directory in which the context's log messages are added to `driver.log`.")
	DriverLogPersist = declare("spark.driver.log.persistToDfs.enabled", boolean, "false",
		"Whether those messages are also written to `spark.driver.log.dfsDir`.")
	DriverLogDFSDir = declare("spark.driver.log.dfsDir", text, "",
		"The directory, as a path or a URL, for `<application id>_driver.log`.")
	DriverResourcesFile = declare("spark.driver.resourcesFile", text, "",
		"A JSON file that lists the addresses of the driver's resources, in Spark's format.")
	DriverResourceAmount = declare("spark.driver.resource.<name>.amount", count, "",
		"How many of a resource, such as `gpu`, the driver needs.")
	DriverResourceScript = declare("spark.driver.resource.<name>.discoveryScript", text, "",
		"A program that prints the resource's name and addresses as JSON, if the resources file lacks them.")

	UIEnabled = declare("spark.ui.enabled", boolean, "true",
		"Whether a running application serves its pages, API and metrics on loopback.")
	UIPort = declare("spark.ui.port", port, "4040",
		"The live UI's port, or the first to try. 0 takes any free one.")
	PortMaxRetries = declare("spark.port.maxRetries", count, "16",
		"How many following ports are tried if that one is taken.")
	UIProxyBase = declare("spark.ui.proxyBase", text, "",
		"The path under which a proxy serves the pages.")
	UIConsoleProgress = declare("spark.ui.showConsoleProgress", boolean, "true",
		"Whether running stages are drawn on standard error, if that is a terminal.")
)
