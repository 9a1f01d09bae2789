package access

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
)

// Guard wraps provider so that each user sees only what the ACLs allow. The user is the one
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

type requester struct {
	identity
	admin bool
}

func (g guarded) requester(ctx context.Context) requester {
	who, _ := ctx.Value(identityKey{}).(identity)
	return requester{who, who.isAmong(g.admins)}
}

func (who identity) isAmong(viewers apps.Viewers) bool {
	return who.user != "" &&
		(slices.ContainsFunc(viewers.Users, func(user string) bool { return user == "*" || user == who.user }) ||
			slices.ContainsFunc(viewers.Groups, func(group string) bool { return group == "*" || slices.Contains(who.groups, group) }))
}

func (a requester) owns(attempt *apps.Attempt) bool { return a.user != "" && a.user == attempt.User }

func (a requester) isDenied(attempt *apps.Attempt) bool {
	return !a.admin && !a.owns(attempt) && !a.isAmong(attempt.Viewers)
}

// view returns app as made of only the logs that a may see, or nil if there are none.
// Someone who has a log with its id gets only their own, whatever other users' logs claim.
func (a requester) view(app *apps.Application) *apps.Application {
	if app.Candidates == nil {
		if a.isDenied(app.Latest()) {
			return nil
		}
		return app
	}
	hidden := a.isDenied
	if slices.ContainsFunc(app.Candidates, a.owns) {
		hidden = func(attempt *apps.Attempt) bool { return !a.owns(attempt) }
	}
	if shown := slices.DeleteFunc(slices.Clone(app.Candidates), hidden); len(shown) > 0 {
		return apps.Assemble(tellUsersApart(shown))
	}
	return nil
}

// tellUsersApart adds "~user" to the id of each attempt that another user's log has taken, so that both can be opened.
func tellUsersApart(candidates []*apps.Attempt) []*apps.Attempt {
	owners := map[string]string{} // by attempt id
	for _, attempt := range candidates {
		owners[attempt.AttemptID] = cmp.Or(owners[attempt.AttemptID], attempt.User)
	}
	for i, attempt := range candidates {
		for attempt.User != "" && cmp.Or(owners[attempt.AttemptID], attempt.User) != attempt.User {
			attempt = withSuffix(attempt, "~"+attempt.User)
		}
		candidates[i] = attempt
	}
	return candidates
}

func withSuffix(attempt *apps.Attempt, suffix string) *apps.Attempt {
	attempt = new(*attempt)
	attempt.AttemptID, attempt.Suffix = attempt.AttemptID+suffix, attempt.Suffix+suffix
	return attempt
}

// withoutSuffix returns the attempt as the provider lists it.
func withoutSuffix(attempt *apps.Attempt) *apps.Attempt {
	if attempt.Suffix != "" {
		attempt = new(*attempt)
		attempt.AttemptID, attempt.Suffix = strings.TrimSuffix(attempt.AttemptID, attempt.Suffix), ""
	}
	return attempt
}

func (a requester) forbidden() error { return fmt.Errorf("user %q is %w", a.user, apps.ErrForbidden) }

func (g guarded) Applications(ctx context.Context) iter.Seq[*apps.Application] {
	a := g.requester(ctx)
	var views []*apps.Application
	var moved bool
	for app := range g.inner.Applications(ctx) {
		if view := a.view(app); view != nil {
			views, moved = append(views, view), moved || view.Latest() != app.Latest()
		}
	}
	if moved { // or a hidden log would decide an application's place
		slices.SortFunc(views, func(x, y *apps.Application) int { return apps.InListOrder(x.Latest(), y.Latest()) })
	}
	return slices.Values(views)
}

func (g guarded) Application(ctx context.Context, id, attemptID string) (*apps.Application, error) {
	app, err := g.inner.Application(ctx, id, attemptID)
	if err != nil {
		return nil, err
	}
	a := g.requester(ctx)
	view := a.view(app)
	if view == nil {
		return nil, a.forbidden()
	}
	// A link may leave out the attempt id, or number an attempt that has none. Another user's log must not break those.
	if attemptID != "" && view.Attempt("") == nil && view.Attempt(attemptID) == nil && app.Attempt(attemptID) != nil {
		return nil, a.forbidden()
	}
	return view, nil
}

func (g guarded) Open(ctx context.Context, attempt *apps.Attempt) (*apps.Opened, error) {
	a := g.requester(ctx)
	if a.isDenied(attempt) {
		return nil, a.forbidden()
	}
	opened, err := g.inner.Open(ctx, withoutSuffix(attempt))
	switch {
	case err != nil:
		return nil, err
	case a.isDenied(opened.Attempt):
		return nil, a.forbidden()
	case attempt.Suffix != "":
		opened.Attempt = withSuffix(opened.Attempt, attempt.Suffix)
	}
	return opened, nil
}

// Progress needs no check: a caller gets an attempt only from the methods above.
func (g guarded) Progress(attempt *apps.Attempt) float64 { return g.inner.Progress(attempt) }

func (g guarded) WriteLogs(ctx context.Context, w io.Writer, attempts []*apps.Attempt) error {
	if a := g.requester(ctx); slices.ContainsFunc(attempts, a.isDenied) {
		return a.forbidden()
	}
	var listed []*apps.Attempt
	for _, attempt := range attempts {
		listed = append(listed, withoutSuffix(attempt))
	}
	return g.inner.WriteLogs(ctx, w, listed)
}

// Skipped is for admins, since a file that cannot be read does not say whose it is.
func (g guarded) Skipped(ctx context.Context) []eventlog.Skipped {
	if !g.requester(ctx).admin {
		return nil
	}
	return g.inner.Skipped(ctx)
}
