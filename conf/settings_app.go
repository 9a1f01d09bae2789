package conf

// Settings that identify an application.
var (
	AppName = declare("spark.app.name", text, "",
		"The application's name, as lists and pages show it.")
	Master = declare("spark.master", text, "",
		"Where the application's tasks run, such as `local[*]`.")
)
