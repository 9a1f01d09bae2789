package context

import (
	"context"
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/conf"
)

// AddFile copies a file, given by a path or a URL, for the tasks of later jobs to open by its last element.
func (sc *SparkContext) AddFile(ctx context.Context, location string) error {
	if sc.isStopping() {
		return ErrStopped
	}
	sc.addedMu.Lock()
	defer sc.addedMu.Unlock()
	err := sc.add(ctx, location)
	if err == nil {
		sc.bus.Post(sc.environment())
	}
	return err
}

// AddJar is AddFile. A Go program loads no code, so a jar is a file like any other.
func (sc *SparkContext) AddJar(ctx context.Context, location string) error {
	return sc.AddFile(ctx, location)
}

func (sc *SparkContext) add(ctx context.Context, location string) error {
	source, err := sc.driver.AddFile(ctx, location)
	if err == nil {
		sc.classpath[source] = "Added By User"
	}
	return err
}

func (sc *SparkContext) addConfiguredFiles() (string, error) {
	jars, files := get(sc, conf.Jars), get(sc, conf.Files)
	for _, location := range slices.Concat(jars, files) {
		if err := sc.add(sc.startup, location); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("jars: %d, files: %d", len(jars), len(files)), nil
}
