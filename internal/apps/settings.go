package apps

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// settings are the few of an application's that say what it is and who may see it.
type settings struct {
	ID          string `json:"spark.app.id"`
	Name        string `json:"spark.app.name"`
	Viewers     string `json:"spark.ui.view.acls"`
	ViewGroups  string `json:"spark.ui.view.acls.groups"`
	Admins      string `json:"spark.admin.acls"`
	AdminGroups string `json:"spark.admin.acls.groups"`
}

// readSettings reads an EnvironmentUpdate no further than its Spark properties. Hadoop's and
// the classpath come after them, and decoding those took a third of a scan's time.
func readSettings(line []byte) (s settings, ok bool) {
	d := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, err := d.ReadToken(); err == nil; err = d.SkipValue() {
		key, err := d.ReadToken()
		if err != nil {
			break
		}
		if key.String() == "Spark Properties" {
			ok = json.UnmarshalDecode(d, &s) == nil
			return s, ok
		}
	}
	return s, false
}

func (s settings) viewers() Viewers {
	return Viewers{Users: names(s.Viewers, s.Admins), Groups: names(s.ViewGroups, s.AdminGroups)}
}

func names(lists ...string) (all []string) {
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			all = append(all, name)
		}
	}
	return all
}
