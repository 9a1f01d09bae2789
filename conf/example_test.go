package conf_test

import (
	"fmt"
	"log"

	"github.com/sparklog/sparklog/conf"
)

func Example() {
	c := conf.Empty().SetAppName("etl").SetPairs("spark.eventLog.rolling.maxFileSize=16m")
	size, err := conf.EventLogMaxFileSize.Get(c)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(size)
	fmt.Println(c.Set("spark.eventLog.enabled", "yes").Validate())
	// Output:
	// 16777216
	// spark.eventLog.enabled is "yes", but must be true or false
}

func ExampleRedactor() {
	redactor, err := conf.RedactionRegex.Get(conf.Empty())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(redactor.Redact("spark.db.user", "ada"))
	fmt.Println(redactor.Redact("spark.db.password", "hunter2"))
	// Output:
	// ada
	// *********(redacted)
}
