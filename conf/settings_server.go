package conf

import (
	"net/netip"
	"strings"
)

// networks accepts addresses too, as networks of one.
var networks = kind[[]netip.Prefix]{"a comma-separated list of IP addresses and CIDR ranges", func(s string) ([]netip.Prefix, error) {
	items, _ := list.parse(s)
	var all []netip.Prefix
	for _, item := range items {
		if address, err := netip.ParseAddr(item); err == nil {
			all = append(all, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if network, err := netip.ParsePrefix(item); err == nil {
			all = append(all, network)
		} else {
			return nil, errRejected
		}
	}
	return all, nil
}}

var headerName = text.where("the name of an HTTP header", func(s string) bool { return s != "" && !strings.ContainsAny(s, " \t:") })

// Settings of the history server's pages, and of who may see them.
var (
	HistoryPort = declare("spark.history.ui.port", port, "18080",
		"The port, unless `--listen` names one.")
	HistoryTitle = declare("spark.history.ui.title", text, "",
		"The pages' title.")
	HistoryMaxApplications = declare("spark.history.ui.maxApplications", positive(integer), "",
		"The most applications in the pages' list. The others still open by their address. By default there is no limit.")
	HistoryACLs = declare("spark.history.ui.acls.enable", boolean, "false",
		"Whether an application is shown only to its user, those in its view and admin ACLs, and the server's admins.")
	HistoryAdmins = declare("spark.history.ui.admin.acls", list, "",
		"The users who see every application. `*` is everyone.")
	HistoryAdminGroups = declare("spark.history.ui.admin.acls.groups", list, "",
		"The groups whose members see every application.")
	HistoryRawDownload = declare("spark.history.ui.rawDownload.enabled", boolean, "false",
		"Whether the log download holds the files as they are stored, [secrets](secrets.md) included. Not a setting of Spark's.")
	HistoryTrustedProxies = declare("spark.history.ui.proxy.trusted", networks, "",
		"The proxies that say who the user is. If set, every other request is refused. Not a setting of Spark's.")
	HistoryUserHeader = declare("spark.history.ui.proxy.userHeader", headerName, "X-Forwarded-User",
		"Where a trusted proxy names the user. Not a setting of Spark's.")
	HistoryGroupsHeader = declare("spark.history.ui.proxy.groupsHeader", text, "X-Forwarded-Groups",
		"Where a trusted proxy lists the user's groups, with commas between. "+
			"Set it empty if the proxy does not control such a header. Not a setting of Spark's.")

	UIAllowedHosts = declare("spark.ui.allowedHosts", list, "",
		"The names, beside loopback's and the server's own address, that a request may give as its Host. `*` is any. If unset, "+
			"only requests over loopback are checked. Not a setting of Spark's.")
	UIStrictTransportSecurity = declare("spark.ui.strictTransportSecurity", text, "",
		"The value of the Strict-Transport-Security header, such as `max-age=31536000`.")
)

// Settings of the history server's cleaner.
var (
	HistoryCleanerEnabled = declare("spark.history.fs.cleaner.enabled", boolean, "false",
		"Whether old event logs are deleted. Only `spark.history.fs.logDirectory` is cleaned, and only while it is a source.")
	HistoryCleanerInterval = declare("spark.history.fs.cleaner.interval", positive(duration("s")), "1d",
		"The pause between the cleaner's passes. The first follows the first scan.")
	HistoryCleanerMaxAge = declare("spark.history.fs.cleaner.maxAge", positive(duration("s")), "7d",
		"How long a log is kept after it last changed. An unfinished one must have had no event for as long.")
	HistoryCleanerMaxNum = declare("spark.history.fs.cleaner.maxNum", positive(integer), "",
		"How many logs are kept; beyond that the oldest finished ones go. By default there is no limit.")
)

// A TLSSetting is read from spark.ssl.historyServer.*, or else from spark.ssl.*.
type TLSSetting[T any] struct{ own, general Setting[T] }

func declareTLS[T any](name string, k kind[T], fallback, description string) TLSSetting[T] {
	return TLSSetting[T]{declare("spark.ssl.historyServer."+name, k, fallback, description),
		Setting[T]{key: "spark.ssl." + name, kind: k, fallback: fallback}}
}

// In returns the setting that applies in c.
func (s TLSSetting[T]) In(c *SparkConf) Setting[T] { return s.own.Or(c, s.general.Or(c, s.own)) }

// Settings of the history server's TLS.
var (
	TLSEnabled = declareTLS("enabled", boolean, "false",
		"Whether the history server uses TLS. This and the keys below, but for the port, are also read without `historyServer.`.")
	TLSKeyStore = declareTLS("keyStore", text, "",
		"A PKCS #12 file with the server's key and certificates.")
	TLSKeyStorePassword = declareTLS("keyStorePassword", text, "",
		"The key store's password.")
	TLSCertChain = declareTLS("certChain", text, "",
		"A PEM file of the server's certificates, in place of a key store.")
	TLSPrivateKey = declareTLS("privateKey", text, "",
		"A PEM file of the key that goes with them.")
	TLSNeedClientAuth = declareTLS("needClientAuth", boolean, "false",
		"Whether a client must show a certificate that the trust store vouches for.")
	TLSTrustStore = declareTLS("trustStore", text, "",
		"A PEM or PKCS #12 file of the authorities that sign clients' certificates.")
	TLSTrustStorePassword = declareTLS("trustStorePassword", text, "",
		"The trust store's password.")
	TLSProtocol = declareTLS("protocol", oneOf("TLS", "TLSv1.2", "TLSv1.3"), "TLSv1.2",
		"The oldest version that is accepted. `TLS` is 1.2.")
	TLSPort = declare("spark.ssl.historyServer.port", port, "",
		"The port for TLS, unless `--listen` names one. By default it is 400 above `spark.history.ui.port`, which redirects to it.")
)
