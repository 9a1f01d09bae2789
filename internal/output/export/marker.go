package export

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// markerDir begins with an underscore, so that Spark takes it for no table.
const markerDir = "_exported"

// A marker is an empty file whose name says that an attempt's rows come from a log. Each part is a digest.
// Release 0.1.0 wrote only the first three.
type marker struct {
	log       string
	state     string // of the log, the redaction and the columns; or unfinished
	attempt   string // names its file in each table
	app       string // the application's id
	redaction string // or unfinished
}

// unfinished stands in a marker while its rows are being written.
const unfinished = "0"

func (m marker) name() string {
	return strings.TrimRight(strings.Join([]string{m.log, m.state, m.attempt, m.app, m.redaction}, "-"), "-")
}

func parseMarker(name string) (m marker, ok bool) {
	parts := strings.Split(name, "-")
	if len(parts) != 3 && len(parts) != 5 {
		return m, false
	}
	parts = append(parts, "", "")
	return marker{parts[0], parts[1], parts[2], parts[3], parts[4]}, true
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}
