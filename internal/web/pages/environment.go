package pages

import (
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/events"
)

type setting = events.Entry[string]

func environmentPage(v *appView) {
	env, words := &v.app.Environment, v.search("q")
	v.section("", v.newFilter(nil, searchField("q", "Search names and values")))
	found := false
	for _, group := range []struct {
		title    string
		settings events.Properties
		folded   bool
	}{
		{"Runtime", env.JVMInformation, false},
		{"Spark properties", env.SparkProperties, false},
		{"Resource profiles", v.profileSettings(), false},
		{"Hadoop properties", env.HadoopProperties, true},
		{"System properties", env.SystemProperties, true},
		{"Metrics properties", env.MetricsProperties, true},
		{"Classpath", env.ClasspathEntries, true},
	} {
		name := slug(group.title)
		if key := v.query.Get(name + ".show"); key != "" {
			s := v.section(clip(key, maxLine), newListing(group.settings.Get(key)))
			s.ID, s.Close = "value", v.with(name+".show", "")
		}
		matching := slices.DeleteFunc(slices.Clone(group.settings), func(s setting) bool { return !words.in(s.Key, s.Value) })
		if len(matching) == 0 {
			continue
		}
		options := tableOptions{name: name, sort: "name", size: 150}
		if group.folded {
			options.size = 50
		}
		whole := func(s setting) string { return v.with(name+".show", s.Key) + "#value" }
		s := v.section(group.title, v.settingsTable(options, matching, whole))
		s.Note = count(int64(len(matching)))
		s.Folded = group.folded && len(words) == 0 && !v.query.Has(options.parameter("page")) && !v.query.Has(options.parameter("sort"))
		found = true
	}
	if !found {
		v.section("", remark("No setting matches."))
	}
}

// settingsTable links a long value to the address that whole gives, if whole is not nil.
func (v *appView) settingsTable(options tableOptions, settings events.Properties, whole func(setting) string) *table {
	name := proseColumn("Name", func(s setting) string { return s.Key }).showing(func(s setting) cell { return textCell(s.Key) })
	value := proseColumn("Value", func(s setting) string { return s.Value }).showing(func(s setting) cell {
		c := textCell(s.Value)
		if whole != nil && c.Text != s.Value && len(s.Key) <= maxLine {
			c.Links = []link{{Text: "Show all", Href: whole(s)}}
		}
		return c
	})
	name.class, value.class, value.optional = "prose key", "prose code", false
	return newTable(v.view, options, settings, name, value)
}

func (v *appView) profileSettings() (settings events.Properties) {
	for _, profile := range v.app.ResourceProfiles {
		for _, request := range profile.ExecutorResources {
			value := decimal(request.Value.Amount)
			if slices.Contains([]string{"memory", "memoryOverhead", "offHeap", "pyspark.memory"}, request.Key) {
				value += " MiB"
			}
			settings = append(settings, setting{Key: fmt.Sprintf("profile %d: executor %s", profile.ID, request.Key), Value: value})
		}
		for _, request := range profile.TaskResources {
			settings = append(settings,
				setting{Key: fmt.Sprintf("profile %d: task %s", profile.ID, request.Key), Value: fmt.Sprint(float64(request.Value.Amount))})
		}
	}
	return settings
}
