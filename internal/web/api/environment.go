package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
)

func (c *call) environment() {
	env := &c.app.Environment
	pairs := func(key string, properties events.Properties) {
		sorted := slices.Clone(properties)
		slices.SortStableFunc(sorted, func(a, b events.Entry[string]) int { return cmp.Compare(a.Key, b.Key) })
		each(c.key(key), sorted, func(p events.Entry[string]) { each(c.writer, []string{p.Key, p.Value}, c.textValue) })
	}
	c.object(func() {
		c.key("runtime").object(func() {
			for _, name := range []string{"Java Version", "Java Home", "Scala Version"} {
				if value, ok := env.JVMInformation.Lookup(name); ok {
					c.text(strings.ToLower(name[:1])+strings.ReplaceAll(name[1:], " ", ""), value)
				}
			}
		})
		pairs("sparkProperties", env.SparkProperties)
		pairs("hadoopProperties", env.HadoopProperties)
		pairs("systemProperties", env.SystemProperties)
		pairs("metricsProperties", env.MetricsProperties)
		pairs("classpathEntries", env.ClasspathEntries)
		each(c.key("resourceProfiles"), c.app.ResourceProfiles, c.resourceProfile)
	})
}

func (c *call) resourceProfile(profile events.ResourceProfileAdded) {
	c.object(func() {
		c.int("id", profile.ID)
		c.key("executorResources").object(func() {
			for _, request := range profile.ExecutorResources {
				c.escapedKey(request.Key).object(func() {
					c.text("resourceName", request.Value.Name)
					c.long("amount", request.Value.Amount)
					c.text("discoveryScript", request.Value.DiscoveryScript)
					c.text("vendor", request.Value.Vendor)
				})
			}
		})
		c.key("taskResources").object(func() {
			for _, request := range profile.TaskResources {
				c.escapedKey(request.Key).object(func() {
					c.text("resourceName", request.Value.Name)
					c.key("amount").doubleValue(float64(request.Value.Amount))
				})
			}
		})
	})
}
