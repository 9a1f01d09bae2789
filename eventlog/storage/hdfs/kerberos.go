package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/sparklog/sparklog/conf"
)

// login is who to be in Kerberos. Without a keytab, it is whoever ran kinit.
type login struct{ principal, keytab string }

func loginOf(c *conf.SparkConf) (login, error) {
	r := c.Reader()
	principal, file := conf.KerberosPrincipal, conf.KerberosKeytab
	history := conf.HistoryKerberos.Read(r)
	if history {
		principal, file = conf.HistoryKerberosPrincipal, conf.HistoryKerberosKeytab
	}
	l := login{principal.Read(r), file.Read(r)}
	if (history || l != login{}) && (l.principal == "" || l.keytab == "") {
		return l, errors.Join(r.Err(), fmt.Errorf("%s and %s must both be set", principal.Key(), file.Key()))
	}
	return l, r.Err()
}

func (l login) client() (*client.Client, error) {
	file := cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	realms, err := config.Load(file)
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("reading Kerberos's configuration %s: %w", file, err)
	}
	if l.keytab == "" {
		return fromTicketCache(realms)
	}
	keys, err := keytab.Load(l.keytab)
	if _, unread := errors.AsType[*os.PathError](err); unread {
		return nil, fmt.Errorf("reading the keytab: %w", err)
	}
	if err != nil { // the library's message would quote the keys
		return nil, fmt.Errorf("%s is not a keytab", l.keytab)
	}
	name, realm, _ := strings.Cut(l.principal, "@")
	if service, ok := strings.CutSuffix(name, "/_HOST"); ok {
		host, err := os.Hostname()
		if err != nil {
			return nil, err
		}
		name = service + "/" + strings.ToLower(host)
	}
	// Active Directory does not offer FAST. The client renews its own tickets.
	c := client.NewWithKeytab(name, cmp.Or(realm, realms.LibDefaults.DefaultRealm), keys, realms, client.DisablePAFXFAST(true))
	if err := c.Login(); err != nil {
		return nil, fmt.Errorf("signing in to Kerberos as %s with %s: %w", l.principal, l.keytab, err)
	}
	return c, nil
}

func fromTicketCache(realms *config.Config) (*client.Client, error) {
	const advice = "run kinit with a FILE: cache, or set a principal and a keytab"
	file := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
	cache, err := loadTicketCache(file)
	if err != nil {
		return nil, fmt.Errorf("reading the Kerberos ticket cache %s: %w; %s", file, err, advice)
	}
	c, err := client.NewFromCCache(cache, realms, client.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("using the Kerberos ticket cache %s: %w; %s", file, err, advice)
	}
	return c, nil
}

// loadTicketCache survives a file that kinit is still writing: the library
// reads past the end of a short one.
func loadTicketCache(file string) (cache *credentials.CCache, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is cut short")
		}
	}()
	return credentials.LoadCCache(file)
}
