package sparklog_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sparklog/sparklog"

// dependencies returns all that each of our packages links, with ours as relative paths.
func dependencies(t *testing.T) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, ".")) {
		fields := strings.Fields(line)
		all[fields[0]] = fields[1:]
	}
	return all
}

// The order is that of the tables in docs/architecture.md, which so cannot miss a package.
func TestAPackageImportsOnlyThoseListedAboveIt(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, tables, _ := strings.Cut(string(page), "\n## Packages\n")
	all := dependencies(t)
	delete(all, ".") // which holds only these tests
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(tables, -1) {
		path := "./" + row[1]
		linked, exists := all[path]
		if !exists {
			t.Errorf("%s is listed twice, or is no package", path)
		}
		for _, other := range linked {
			if strings.HasPrefix(other, "./") && !slices.Contains(listed, other) {
				t.Errorf("%s depends on %s, which is not listed above it", path, other)
			}
		}
		listed = append(listed, path)
		delete(all, path)
	}
	for path := range all {
		t.Errorf("%s is not listed", path)
	}
}

func TestLibrariesLinkNothingHeavy(t *testing.T) {
	clouds := []string{"aws-sdk-go", "azure-sdk-for-go", "oauth2", "colinmarc/hdfs", "nats-server", "parquet-go"}
	light := append([]string{"net/http", "html/template", "nats.go", "klauspost/compress", "pierrec/lz4"}, clouds...)
	all := dependencies(t)
	for path, banned := range map[string][]string{
		"./events": light, "./bus": light, "./eventlog": clouds, "./context": clouds, "./historyserver": clouds,
	} {
		if all[path] == nil {
			t.Errorf("there is no package %s", path)
		}
		for _, other := range all[path] {
			if slices.ContainsFunc(banned, func(name string) bool { return strings.Contains(other, name) }) {
				t.Errorf("%s links %s", path, other)
			}
		}
	}
}
