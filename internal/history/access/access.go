// Package access decides who may use a history server, and what they may see.
//
// Identity comes from the headers of a trusted proxy. The ACLs are applied by
// wrapping the [apps.Provider] that every route reads from, so no route can forget them.
package access

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/apps"
)

// filtersKey names the servlet filters through which Spark's server learns who the user is.
const filtersKey = "spark.ui.filters"

// A Policy is a server's rules of access.
type Policy struct {
	proxies                  []netip.Prefix
	userHeader, groupsHeader string
	acls                     bool
	admins                   apps.Viewers
}

// NewPolicy reads the settings. It refuses those that ask for a closed server
// and would give an open one, or one that nobody can use.
func NewPolicy(c *conf.SparkConf) (*Policy, error) {
	r := c.Reader()
	p := &Policy{
		proxies:      conf.HistoryTrustedProxies.Read(r),
		userHeader:   conf.HistoryUserHeader.Read(r),
		groupsHeader: conf.HistoryGroupsHeader.Read(r),
		acls:         conf.HistoryACLs.Read(r),
		admins:       apps.Viewers{Users: conf.HistoryAdmins.Read(r), Groups: conf.HistoryAdminGroups.Read(r)},
	}
	filters, _ := c.Lookup(filtersKey)
	remedy := "put an authenticating proxy in front and name its address in " + conf.HistoryTrustedProxies.Key()
	switch {
	case r.Err() != nil:
		return nil, r.Err()
	case p.Identifies():
	case p.acls:
		return nil, fmt.Errorf("%s is true, but nothing says who the user is, so nobody could see anything: %s",
			conf.HistoryACLs.Key(), remedy)
	case strings.TrimSpace(filters) != "":
		return nil, fmt.Errorf("%s names servlet filters, which only a JVM can run, so the server would be open: %s; "+
			"or, if they guard nothing, set %[1]s empty", filtersKey, remedy)
	}
	return p, nil
}

// Identifies reports whether every request must come with a user.
func (p *Policy) Identifies() bool { return len(p.proxies) > 0 }

type identity struct {
	user   string
	groups []string
}

type identityKey struct{}

// Identify passes on the requests in which a trusted proxy names the user, or all if no proxy is trusted.
func (p *Policy) Identify(next http.Handler) http.Handler {
	if !p.Identifies() {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "private") // a shared cache cannot tell users apart
		// Two names mean that the proxy added its own to one that the client sent.
		switch users := r.Header.Values(p.userHeader); {
		case !p.trusts(r.RemoteAddr):
			http.Error(w, "this server answers only through its proxy", http.StatusForbidden)
		case len(users) != 1 || users[0] == "":
			http.Error(w, "the proxy must name one user in "+p.userHeader, http.StatusForbidden)
		default:
			who := identity{user: users[0]}
			for group := range strings.SplitSeq(strings.Join(r.Header.Values(p.groupsHeader), ","), ",") {
				who.groups = append(who.groups, strings.TrimSpace(group))
			}
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), identityKey{}, who)))
		}
	})
}

// trusts reports whether a connection comes from a trusted proxy. It never looks at a header.
func (p *Policy) trusts(remote string) bool {
	peer, err := netip.ParseAddrPort(remote)
	return err == nil && slices.ContainsFunc(p.proxies, func(network netip.Prefix) bool {
		return network.Contains(peer.Addr().Unmap().WithZone(""))
	})
}
