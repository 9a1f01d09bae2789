package context_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
)

func TestRunLogsHowItsFunctionEnded(t *testing.T) {
	for name, c := range map[string]struct {
		f       func(context.Context, *appctx.SparkContext) error
		failure string // how it begins
		is      error
	}{
		"success":      {f: func(context.Context, *appctx.SparkContext) error { return nil }},
		"its own stop": {f: func(_ context.Context, sc *appctx.SparkContext) error { return sc.Stop() }},
		"an error":     {func(context.Context, *appctx.SparkContext) error { return io.EOF }, "EOF", io.EOF},
		"missing input": {func(ctx context.Context, sc *appctx.SparkContext) error {
			_, err := rdd.TextFile(sc, "absent", 0).Count(ctx)
			return err
		}, "TextFile at run_test.go:", fs.ErrNotExist},
		"a panic":               {f: func(context.Context, *appctx.SparkContext) error { panic(7) }, failure: "panic: 7\n\ngoroutine "},
		"a panic with an error": {func(context.Context, *appctx.SparkContext) error { panic(io.EOF) }, "panic: EOF\n", io.EOF},
		"Goexit": {f: func(context.Context, *appctx.SparkContext) error {
			runtime.Goexit()
			return nil
		}, failure: "the function given to Run called runtime.Goexit"},
		"a requested stop": {func(ctx context.Context, sc *appctx.SparkContext) error {
			sc.RequestStop(io.EOF)
			<-ctx.Done()
			return nil
		}, "EOF", io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			settings, path := plainLog(t)
			err := appctx.Run(settings, c.f)
			if (err == nil) != (c.failure == "") || err != nil && !strings.HasPrefix(err.Error(), c.failure) {
				t.Error("Run returned", err)
			}
			if c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("%v does not hold %v", err, c.is)
			}
			wantEnd(t, path, min(len(c.failure), 1), c.failure)
		})
	}
}

func TestRunDoesNotCallItsFunctionIfTheStartUpFails(t *testing.T) {
	err := appctx.Run(Conf(t, "spark.master=yarn"), func(context.Context, *appctx.SparkContext) error { return io.EOF })
	if _, ok := errors.AsType[*appctx.StepError](err); !ok || errors.Is(err, io.EOF) {
		t.Error(err)
	}
}
