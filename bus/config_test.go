package bus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/testkit"
)

func configOf(pairs ...string) (bus.Config, error) {
	c := conf.Empty()
	for _, pair := range pairs {
		c.SetPairs("spark.scheduler.listenerbus." + pair)
	}
	return bus.ConfigFrom(c)
}

func TestSettingsConfigureQueues(t *testing.T) {
	for _, c := range []struct {
		queue    string
		settings []string
		want     bus.QueueConfig
	}{
		{"status", nil, bus.QueueConfig{10000, bus.Block}},
		{"shared", []string{"eventqueue.capacity=7", "eventqueue.status.capacity=1"}, bus.QueueConfig{7, bus.Overflow}},
		{"status", []string{"eventqueue.appStatus.capacity=5"}, bus.QueueConfig{5, bus.Block}},
		{"status", []string{"eventqueue.appStatus.capacity=5", "eventqueue.appStatus.whenFull=drop", "eventqueue.status.capacity=6"},
			bus.QueueConfig{6, bus.Drop}},
		{"com.example", []string{"eventqueue.com.example.whenFull=Block"}, bus.QueueConfig{10000, bus.Block}},
	} {
		config, err := configOf(c.settings...)
		f := newFixture(t, config)
		testkit.Check(f.t, err)
		f.record(c.queue)
		equal(t, f.Stats().Queue(c.queue).QueueConfig, c.want)
	}
}

func TestSettingsConfigureTheBus(t *testing.T) {
	config, err := configOf("overflow.dir=/scratch", "overflow.maxSize=2m", "logSlowEvent=false", "logSlowEvent.threshold=3s",
		"exitTimeout=250", "stuckTimeout=2m")
	equal(t, err, nil)
	equal(t, config, bus.Config{
		Capacity: 10000, OverflowDir: "/scratch", OverflowSize: 2 << 20,
		IgnoreSlowEvents: true, SlowEventThreshold: 3 * time.Second, StopTimeout: 250 * time.Millisecond, StuckTimeout: 2 * time.Minute,
	})
}

func TestABadSettingNamesItsKey(t *testing.T) {
	for _, pair := range []string{"eventqueue.capacity=0", "eventqueue.shared.capacity=-1",
		"eventqueue.shared.whenFull=spill", "exitTimeout=-1"} {
		key, _, _ := strings.Cut(pair, "=")
		if _, err := configOf(pair); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", pair, err)
		}
	}
}
