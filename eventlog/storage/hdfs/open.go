package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/hadoop"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
	"github.com/sparklog/sparklog/internal/retry"
)

func init() { storage.Register("hdfs", open) }

func open(_ context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
	settings, err := hadoop.Load(c)
	if err != nil {
		return nil, err
	}
	site := hadoopconf.HadoopConf(settings.All())
	options := hdfs.ClientOptionsFromConf(site)
	if options.Addresses, err = namenodes(u.Host, site); err != nil {
		return nil, err
	}
	login, err := loginOf(c)
	if err != nil {
		return nil, err
	}
	if login.keytab != "" || options.KerberosClient != nil {
		settings.Require("dfs.namenode.kerberos.principal")
	}
	if err := settings.Err(); err != nil {
		return nil, err
	}
	s := &store{url: "hdfs://" + u.Host, options: options, login: login, dialer: remote.NewDialer()}
	s.options.NamenodeDialFunc, s.options.DatanodeDialFunc = s.dialer.DialContext, s.dialer.DialContext
	s.options.DatanodeRecovery = true
	return s, nil
}

// namenodes resolves a URL's host: a name service, a namenode, or nothing for
// the default file system.
func namenodes(host string, site hadoopconf.HadoopConf) ([]string, error) {
	if host == "" {
		u, err := url.Parse(cmp.Or(site["fs.defaultFS"], site["fs.default.name"]))
		if err != nil || !strings.EqualFold(u.Scheme, "hdfs") || u.Host == "" {
			return nil, errors.New("the URL names no namenode, and neither does fs.defaultFS; " +
				"set HADOOP_CONF_DIR or write hdfs://HOST:PORT/PATH")
		}
		host = u.Host
	}
	if found := site.NamenodesForNameservice(host); len(found) > 0 {
		return found, nil
	}
	if u := (url.URL{Host: host}); u.Port() == "" {
		host = net.JoinHostPort(u.Hostname(), "8020")
	}
	return []string{host}, nil
}

// A session is one connection to the active namenode.
type session struct {
	*hdfs.Client
	defaults hdfs.ServerDefaults
	logOut   func()
}

// connect reads the credentials again each time, so that renewed ones are picked up.
func (s *store) connect() (*session, error) {
	options, made := s.options, &session{logOut: func() {}}
	var err error
	switch tokenFile := os.Getenv("HADOOP_TOKEN_FILE_LOCATION"); {
	case options.KerberosClient == nil && s.login.keytab == "":
		options.User, err = userName()
	case tokenFile != "" && s.login.keytab == "":
		options.Token, err = hdfs.LoadDelegationTokenFile(tokenFile)
	default:
		if options.KerberosClient, err = s.login.client(); err == nil {
			made.logOut = options.KerberosClient.Destroy
		}
	}
	if err != nil {
		return nil, retry.Permanent(err)
	}
	if made.Client, err = hdfs.NewClient(options); err != nil {
		made.logOut()
		return nil, err
	}
	// The library caches these without a lock, so ask before the session is shared.
	if made.defaults, err = made.ServerDefaults(); err != nil {
		made.end()
		return nil, err
	}
	return made, nil
}

func (s *session) end() {
	_ = s.Close() // every request has had its answer
	s.logOut()
}

func userName() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("HADOOP_USER_NAME is not set, and the process's user has no name: %w", err)
	}
	return current.Username, nil
}
