package hdfs_test

import (
	"bufio"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

// acceptKerberos is the namenode's side of SASL. It returns whose ticket it was shown.
func acceptKerberos(conn net.Conn, r *bufio.Reader, keys *keytab.Keytab) string {
	receive := func() fields {
		frame := readFrame(r)
		readDelimited(frame, "common.RpcRequestHeaderProto")
		return readDelimited(frame, "common.RpcSaslProto")
	}
	send := func(f fields) {
		const saslCall = 1<<32 - 33
		writeFrame(conn, delimited("common.RpcResponseHeaderProto", fields{"callId": saslCall, "status": "SUCCESS"}),
			delimited("common.RpcSaslProto", f))
	}
	receive()
	send(fields{"state": "NEGOTIATE", "auths": []fields{{"method": "KERBEROS", "mechanism": "GSSAPI"}}})
	var token spnego.KRB5Token
	testkit.Must(0, token.Unmarshal(receive().bytes("token")))
	ok, who, _ := service.VerifyAPREQ(&token.APReq, service.NewSettings(keys, service.DecodePAC(false)))
	if !ok {
		panic(hangUp{})
	}
	key := token.APReq.Ticket.DecryptedEncPart.Key
	offer := gssapi.WrapToken{
		Flags: 1, EC: uint16(testkit.Must(crypto.GetEtype(key.KeyType)).GetHMACBitLength() / 8), Payload: []byte{1, 1, 0, 0},
	}
	testkit.Must(0, offer.SetCheckSum(key, keyusage.GSSAPI_ACCEPTOR_SEAL))
	send(fields{"state": "CHALLENGE", "token": testkit.Must(offer.Marshal())})
	receive()
	send(fields{"state": "SUCCESS"})
	return who.UserName() + "@" + who.Domain()
}

var secured = []string{
	hadoop + "hadoop.security.authentication=kerberos", hadoop + "dfs.namenode.kerberos.principal=nn/localhost@SPARKLOG.TEST",
}

func TestKerberosSignsIn(t *testing.T) {
	realm := os.Getenv("SPARKLOG_TEST_KERBEROS")
	if realm == "" {
		t.Skip("needs a KDC; .ci/storage runs one")
	}
	t.Setenv("KRB5_CONFIG", filepath.Join(realm, "krb5.conf"))
	t.Setenv("KRB5CCNAME", "FILE:"+filepath.Join(realm, "ada.cache"))
	keys := filepath.Join(realm, "history.keytab")
	for want, settings := range map[string][]string{
		"ada@SPARKLOG.TEST": nil,
		"job@SPARKLOG.TEST": {
			"spark.kerberos.principal=job", "spark.kerberos.keytab=" + keys, "spark.history.kerberos.principal=unused",
		},
		"history@SPARKLOG.TEST": {
			"spark.history.kerberos.enabled=true", "spark.history.kerberos.principal=history@SPARKLOG.TEST",
			"spark.history.kerberos.keytab=" + keys,
		},
	} {
		c := newCluster(t)
		c.set(func() { c.keys = testkit.Must(keytab.Load(filepath.Join(realm, "nn.keytab"))) })
		store, file := c.withFile(t, []byte("x"), append(settings, secured...)...)
		c.disconnect()
		remotetest.WantContent(t, store, file, []byte("x"))
		c.wantUser(t, want)
	}
	p := newCluster(t).place()
	p.Conf.SetPairs(secured...).SetPairs("spark.kerberos.principal=nobody", "spark.kerberos.keytab="+keys)
	store, dir := p.Open(t)
	_, err := store.Stat(t.Context(), dir)
	remotetest.WantError(t, err, "signing in to Kerberos as nobody")
}

func TestKerberosMistakesAreNamed(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"krb5.conf": "[libdefaults]\ndns_lookup_kdc = false\n",
		"short":     "\x05\x04\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x10\x00", "text": "hunter2",
	} {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	t.Setenv("KRB5_CONFIG", filepath.Join(dir, "krb5.conf"))
	t.Setenv("KRB5CCNAME", filepath.Join(dir, "short"))
	const principal = "spark.kerberos.principal=job"
	for want, settings := range map[string][]string{
		"short: it is cut short; run kinit":           nil,
		"spark.kerberos.keytab must both be set":      {principal},
		"spark.history.kerberos.keytab must both be":  {"spark.history.kerberos.enabled=true"},
		"gone: no such file":                          {principal, "spark.kerberos.keytab=" + filepath.Join(dir, "gone")},
		"text is not a keytab":                        {principal, "spark.kerberos.keytab=" + filepath.Join(dir, "text")},
		"dfs.namenode.kerberos.principal must be set": {hadoop + "dfs.namenode.kerberos.principal="},
	} {
		p := newCluster(t).place()
		store, root, err := storage.Open(t.Context(), p.URL, p.Conf.SetPairs(secured...).SetPairs(settings...))
		if err == nil {
			_, err = store.Stat(t.Context(), root)
			testkit.Check(t, store.Close())
		}
		remotetest.WantError(t, err, want)
		if errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v passes for a missing log", err)
		}
	}
}
