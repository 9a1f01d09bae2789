package access

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
)

// Guard returns provider as the ACLs let each asker see it. The asker is the one
// whom [Policy.Identify] put in the context; without one, nothing is seen.
func (p *Policy) Guard(provider apps.Provider) apps.Provider {
	if !p.acls {
		return provider
	}
	return guarded{provider, p.admins}
}

// guarded does not embed its provider, so that a new method cannot pass unchecked.
type guarded struct {
	inner  apps.Provider
	admins apps.Viewers
}

type asker struct {
	identity
	admin bool
}

func (g guarded) asker(ctx context.Context) asker {
	who, _ := ctx.Value(identityKey{}).(identity)
	return asker{who, who.isAmong(g.admins)}
}

func (who identity) isAmong(viewers apps.Viewers) bool {
	return who.user != "" &&
		(slices.ContainsFunc(viewers.Users, func(user string) bool { return user == "*" || user == who.user }) ||
			slices.ContainsFunc(viewers.Groups, func(group string) bool { return group == "*" || slices.Contains(who.groups, group) }))
}

func (a asker) isDenied(attempt *apps.Attempt) bool {
	owns := a.user != "" && a.user == attempt.User
	return !a.admin && !owns && !a.isAmong(attempt.Viewers)
}

// view returns app with only the attempts that a may see, or nil if there are none.
func (a asker) view(app *apps.Application) *apps.Application {
	switch {
	case !slices.ContainsFunc(app.Attempts, a.isDenied):
		return app
	case len(app.Attempts) > 1:
		if attempts := slices.DeleteFunc(slices.Clone(app.Attempts), a.isDenied); len(attempts) > 0 {
			return &apps.Application{ID: app.ID, Attempts: attempts}
		}
	}
	return nil
}

func (a asker) refusal() error { return fmt.Errorf("user %q is %w", a.user, apps.ErrForbidden) }

func (g guarded) Applications(ctx context.Context) iter.Seq[*apps.Application] {
	a := g.asker(ctx)
	return func(yield func(*apps.Application) bool) {
		for app := range g.inner.Applications(ctx) {
			if app = a.view(app); app != nil && !yield(app) {
				return
			}
		}
	}
}

func (g guarded) Application(ctx context.Context, id, attemptID string) (*apps.Application, error) {
	app, err := g.inner.Application(ctx, id, attemptID)
	if err != nil {
		return nil, err
	}
	a := g.asker(ctx)
	if view := a.view(app); view != nil && view.Attempt(attemptID) == app.Attempt(attemptID) {
		return view, nil
	}
	return nil, a.refusal()
}

func (g guarded) Open(ctx context.Context, attempt *apps.Attempt) (*apps.Opened, error) {
	a := g.asker(ctx)
	if a.isDenied(attempt) {
		return nil, a.refusal()
	}
	opened, err := g.inner.Open(ctx, attempt)
	if err == nil && a.isDenied(opened.Attempt) {
		return nil, a.refusal()
	}
	return opened, err
}

// Progress needs no check: an attempt is had only through the methods above.
func (g guarded) Progress(attempt *apps.Attempt) float64 { return g.inner.Progress(attempt) }

func (g guarded) WriteLogs(ctx context.Context, w io.Writer, attempts []*apps.Attempt) error {
	if a := g.asker(ctx); slices.ContainsFunc(attempts, a.isDenied) {
		return a.refusal()
	}
	return g.inner.WriteLogs(ctx, w, attempts)
}

// Skipped is for admins, since a file that cannot be read does not say whose it is.
func (g guarded) Skipped(ctx context.Context) []eventlog.Skipped {
	if !g.asker(ctx).admin {
		return nil
	}
	return g.inner.Skipped(ctx)
}
