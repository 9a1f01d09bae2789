package context

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
)

const discoveryTimeout = time.Minute

// findResources returns the addresses of the driver's resources, from the resources file and then from discovery scripts.
func findResources(c *conf.SparkConf) (map[string][]string, error) {
	r := c.Reader()
	found, err := readResourcesFile(conf.DriverResourcesFile.Read(r))
	if err != nil {
		return nil, err
	}
	for key := range c.WithPrefix("spark.driver.resource.") {
		name, _, _ := strings.Cut(key, ".")
		amount, script := conf.DriverResourceAmount.For(name), conf.DriverResourceScript.For(name)
		if !amount.IsSet(c) {
			return nil, fmt.Errorf("spark.driver.resource.%s is set, but not %s", key, amount.Key())
		}
		needed := amount.Read(r)
		if _, listed := found[name]; !listed && needed > 0 {
			if !script.IsSet(c) {
				return nil, fmt.Errorf("the resource %q needs %s, or an entry in %s", name, script.Key(), conf.DriverResourcesFile.Key())
			}
			if found[name], err = discover(name, script.Read(r)); err != nil {
				return nil, fmt.Errorf("%s: %w", script.Key(), err)
			}
		}
		if len(found[name]) < needed {
			return nil, fmt.Errorf("%s is %d, but the addresses found are %q", amount.Key(), needed, found[name])
		}
	}
	return found, r.Err()
}

func readResourcesFile(path string) (map[string][]string, error) {
	found := map[string][]string{}
	if path == "" {
		return found, nil
	}
	var allocations []struct {
		ID        struct{ ComponentName, ResourceName string }
		Addresses []string
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = decodeJSON(path, data, &allocations)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", conf.DriverResourcesFile.Key(), err)
	}
	for _, a := range allocations {
		if a.ID.ComponentName == "spark.driver" {
			found[a.ID.ResourceName] = a.Addresses
		}
	}
	return found, nil
}

func discover(name, script string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), discoveryTimeout)
	defer cancel()
	path, err := filepath.Abs(script) // as in Spark, a bare name is a file here, not a command on the PATH
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, path)
	command.WaitDelay = time.Second
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%s: %w: %q", script, errors.Join(err, ctx.Err()), bytes.TrimSpace(exit.Stderr))
	} else if err != nil {
		return nil, err
	}
	var info events.ResourceInfo
	if err := decodeJSON("the output of "+script, output, &info); err != nil {
		return nil, err
	}
	if info.Name != name {
		return nil, fmt.Errorf("%s describes the resource %q, not %q", script, info.Name, name)
	}
	return info.Addresses, nil
}

func decodeJSON(what string, data []byte, into any) error {
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s, byte %d: %w", what, syntax.Offset, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
