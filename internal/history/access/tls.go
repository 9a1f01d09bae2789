package access

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/sparklog/sparklog/conf"
)

// reloadEvery is how soon a renewed certificate is served.
const reloadEvery = time.Minute

// TLS returns what the spark.ssl settings ask of a history server, or nil if that is no TLS.
func TLS(c *conf.SparkConf, logger *slog.Logger) (*tls.Config, error) {
	if enabled, err := conf.TLSEnabled.In(c).Get(c); !enabled {
		return nil, err
	}
	r := c.Reader()
	keys := &keys{
		chain: conf.TLSCertChain.In(c).Read(r), key: conf.TLSPrivateKey.In(c).Read(r),
		store: conf.TLSKeyStore.In(c).Read(r), password: conf.TLSKeyStorePassword.In(c).Read(r),
		logger: logger,
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: keys.certificate}
	if conf.TLSProtocol.In(c).Read(r) == "TLSv1.3" {
		config.MinVersion = tls.VersionTLS13
	}
	needClients, trustStore := conf.TLSNeedClientAuth.In(c).Read(r), conf.TLSTrustStore.In(c)
	trustFile, trustPassword := trustStore.Read(r), conf.TLSTrustStorePassword.In(c).Read(r)
	if r.Err() != nil {
		return nil, r.Err()
	}
	err := keys.load()
	if err != nil {
		return nil, fmt.Errorf("%s is true: %w", conf.TLSEnabled.In(c).Key(), err)
	}
	if needClients {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = loadAuthorities(trustFile, trustPassword); err != nil {
			return nil, fmt.Errorf("clients' certificates are checked against %s: %w", trustStore.Key(), err)
		}
	}
	return config, nil
}

// keys is the server's certificate, and the files that it comes from.
type keys struct {
	chain, key, store, password string
	logger                      *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	triedAt time.Time
}

func (k *keys) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.triedAt) > reloadEvery {
		if err := k.load(); err != nil {
			k.logger.Warn("keeping the TLS certificate that was loaded before", "error", err)
		}
	}
	return k.current, nil
}

func (k *keys) load() error {
	k.triedAt = time.Now()
	var loaded tls.Certificate
	var err error
	switch {
	case k.chain != "" && k.key != "":
		if loaded, err = tls.LoadX509KeyPair(k.chain, k.key); err != nil {
			err = fmt.Errorf("%s and %s: %w", k.chain, k.key, err)
		}
	case k.store != "":
		loaded, err = loadKeyStore(k.store, k.password)
	default:
		err = errors.New("set spark.ssl.historyServer.keyStore, or certChain and privateKey")
	}
	if err == nil {
		k.current = &loaded
	}
	return err
}

func loadKeyStore(file, password string) (tls.Certificate, error) {
	data, err := readStore(file)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, leaf, issuers, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s: %w", file, err)
	}
	loaded := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
	for _, issuer := range issuers {
		loaded.Certificate = append(loaded.Certificate, issuer.Raw)
	}
	return loaded, nil
}

func loadAuthorities(file, password string) (*x509.CertPool, error) {
	if file == "" {
		return nil, errors.New("it is not set")
	}
	data, err := readStore(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if pool.AppendCertsFromPEM(data) {
		return pool, nil
	}
	authorities, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	for _, authority := range authorities {
		pool.AddCert(authority)
	}
	return pool, nil
}

func readStore(file string) ([]byte, error) {
	const jksMagic = "\xfe\xed\xfe\xed"
	data, err := os.ReadFile(file)
	if bytes.HasPrefix(data, []byte(jksMagic)) {
		return nil, fmt.Errorf("%s is in Java's own format; convert it with: "+
			"keytool -importkeystore -srckeystore %[1]s -destkeystore store.p12 -deststoretype PKCS12", file)
	}
	return data, err
}
