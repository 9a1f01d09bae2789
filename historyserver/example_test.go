package historyserver_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/sparklog/sparklog/historyserver"
)

func Example() {
	history, err := historyserver.New(context.Background(), historyserver.Config{Sources: []string{"../testdata/logs"}})
	if err != nil {
		log.Fatal(err)
	}
	defer history.Close()
	server := httptest.NewServer(history)
	defer server.Close()

	reply, err := http.Get(server.URL + "/api/v1/applications/local-1798896085886/jobs/99")
	if err != nil {
		log.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	fmt.Printf("%d %s%v\n", reply.StatusCode, body, err)
	// Output:
	// 404 unknown job: 99
	// <nil>
}
