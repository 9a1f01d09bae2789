package apptest

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/internal/testkit"
)

// Golden compares a text with a file. If the test has an -update flag and it is set, it writes the file instead.
func Golden(t testing.TB, path, got string) {
	t.Helper()
	if update := flag.Lookup("update"); update != nil && update.Value.String() == "true" {
		testkit.Check(t, os.WriteFile(path, []byte(got), 0o600))
	}
	if diff := cmp.Diff(string(testkit.Must(os.ReadFile(path))), got); diff != "" {
		t.Errorf("%s differs; -update rewrites it (-want +got):\n%s", path, diff)
	}
}
