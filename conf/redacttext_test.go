package conf_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/conf"
)

// In these texts, what stands between « and » is to be hidden, and the rest kept.
var credentials = []string{
	// Addresses
	`mongodb://bob:«hunter2»@db/x`,
	`postgresql+psycopg2://bob@corp:«p@ss/w#rd»@db:5432/x?ssl=true, mail bob@example.com`,
	`redis://:«1234»@cache:6379`,
	`Location: InMemoryFileIndex(2 paths)[s3n://«AKIAIOSFODNN7EXAMPLE»:«wJalr/K7MD+Ei»@bucket/a, s3a://bucket/b]`,
	`nats://«s3cr3t»@a:4222,tls://u:«p»@b`,
	`git clone https://«0123456789abcdefghij»@example.com/a.git`,
	`jdbc:oracle:thin:scott/«tiger»@//db:1521/x`,
	`jdbc:oracle:thin:scott/"«ti@ger»"@db:1521:x`,
	`root:«p@ss»@tcp(db:3306)/x`,
	`curl -u bob:«hunter2» https://example.com`,
	// Parameters
	`No suitable driver found for jdbc:postgresql://db/x?user=a&password=«hunter2»&ssl=true`,
	`Scan JDBCRelation(jdbc:mysql://db/x?password=«a&b,c)d») [numPartitions=1] [id#1]`,
	`jdbc:sqlserver://db:1433;user=a@b;Password={«a;b}}c»};encrypt=true`,
	`Server=db;PWD=«hunter2»;User Id=bob`,
	`jdbc:db2://db:50000/x:user=a;password=«secret»;`,
	`jdbc:teradata://db/USER=a,PASSWORD=«hunter2»,TMODE=ANSI`,
	`jdbc:databricks://h:443;UID=token;PWD=«x»`,
	`AccountName=a;AccountKey=«Eby8vdM02xN/OcqF+==»;EndpointSuffix=core.windows.net`,
	`Endpoint=sb://a/;SharedAccessKeyName=root;SharedAccessKey=«abc=»`,
	`https://a.blob.core.windows.net/c/f?sv=2022-11-02&sig=«a%2Bb%3D»&se=2030`,
	`https://b.s3.amazonaws.com/k?X-Amz-Credential=«AKIA%2F2030»&X-Amz-Date=1&X-Amz-Signature=«abc»&X-Amz-Security-Token=«F»`,
	`https://storage.googleapis.com/b/o?X-Goog-Signature=«abc»`,
	`https://logs.example.com/stderr?access_token=«abc»&start=-4096`,
	`https://maps.example.com/a?key=«abc»&apiKey=«def»`,
	`next=jdbc%3Amysql%3Fuser%3Da%26password%3D«hunter2»%26ssl%3D1`,
	`<a href="x?token=«abc»&amp;b=1">`,
	`-Djavax.net.ssl.trustStorePassword=«changeit» -Dx=1`,
	`--conf spark.hadoop.fs.azure.account.key.a.dfs.core.windows.net=«AZUREKEY==» app.py`,
	`AWS_SECRET_ACCESS_KEY=«abc» PGPASSWORD=«def» DB_PASSWORD_PROD=«ghi» run`,
	`sqoop import --password «swordfish» --table t`,
	`Login failed with password=«swordfish». Try again.`,
	// Headers
	`Authorization: Bearer «abc.def»`,
	`headers={'Authorization': '«Basic Ym9iOng=»', 'Accept': 'text/plain'}`,
	`Authorization: Basic «Ym9iOng=» was refused`,
	`sent bearer «mF_9.B5f-4.1JqM».`,
	`X-Api-Key: «abcdef»`,
	`Incorrect API key: «abc123def456»`,
	// SQL and code
	`CREATE TABLE t USING jdbc OPTIONS (url 'jdbc:h2:x', user 'a', password '«it''s; mine»', token '«abc»')`,
	`CREATE USER bob IDENTIFIED BY '«x y»' DEFAULT ROLE r`,
	`ALTER USER bob IDENTIFIED BY «tiger2000»;`,
	`COPY t FROM 's3://b' CREDENTIALS '«aws_access_key_id=a;aws_secret_access_key=b»'`,
	`CREATE STAGE s CREDENTIALS=(AWS_KEY_ID='«a»' AWS_SECRET_KEY='«b»')`,
	`SET fs.s3a.secret.key = «abc»`,
	`SELECT * FROM users WHERE password = '«x»'`,
	`Filter (isnotnull(password#12) AND (password#12 = «hunter2»)), PushedFilters: [EqualTo(password,«hunter2»)]`,
	`PlainLoginModule required username="a" password="«b\"c»";`,
	`df.option("password", "«x»").option('token', '«y»').load()`,
	`conf["db.password"] = "«x»"`,
	`Map(user -> a, password -> «swordfish», sfPassword -> «b»)`,
	`[dbtable=t, password=«swordfish», driver=d]`,
	`{"user":"a","password":"«x»","client_secret": "«y»"}`,
	`body: {\"password\":\"«x»\",\"user\":\"a\"}`,
	"user: a\npassword: «swordfish»\ntoken: «abcdef»\nhost: h",
	`the password is «hunter2», so keep it`,
	`<password>«x y»</password>`,
	"<name>fs.s3a.secret.key</name>\n  <value>«abc»</value>",
	`Options: [password '«cut sho...»`,
	`{'password': b'«x»', 'token': u'«y»', 'Authorization': b'«Basic z»'}`,
	`password=SecretStr('«x»') secret=r"«y»" PASSWORD = N'«z»' PASSWORD E'«w»'`,
	`password: str = "«x»"; val password: String = "«y»"; password = """«z»"""`,
	"spark.conf.set(\n  \"fs.azure.account.key.a.dfs.core.windows.net\",\n  \"«x»\"\n) OPTIONS (password\n '«y»')",
	`b.setPassword("«x»").password("«y»").getPassword("alias")`,
	`get(url, auth=('bob', '«x»')); DriverManager.getConnection(url(1, 2), "bob", "«y»")`,
	`ALTER USER a IDENTIFIED BY «tiger»; ALTER USER b IDENTIFIED WITH mysql_native_password BY '«x»'`,
	`Filter password#36 IN («a,b»), aes_encrypt(cast(c#1 as binary), «0x3132333435363738», GCM), aes_decrypt(c, '«k»')`,
	// Passwords that look like something else
	`?user=a&password=«pass#123»&b=1 password=«ab'c»&user=a`,
	`postgresql://bob:«2024/x»@h/db mongodb://bob:«12345,x»@h1:27017`,
	`Password=«my long phrase»;Encrypt=True Map(password -> «my long phrase», a -> b)`,
	`InMemoryFileIndex(1 paths)[ftp://bob:«wJalrXUtn»..., PartitionFilters: [], jdbc:oracle:thin:scott/«tig»...`,
	`password\u003d«x»\u0026a https:\/\/bob:«y»@h next=https%3A%2F%2Fbob%3A«z»%40h`,
	// Commands and their environment
	`Command '['mysql', '--password', '«x»', '-u', 'bob:«y»']' returned 1`,
	"mysql -u bob -p«x» db\nbeeline -n bob -p «y»\nsqlplus scott/«z»@orcl\napp.py --db-pass «w»",
	`Map(es.net.http.auth.pass -> «x») passcode=«y» private_key_base64=«z» OAuthPvtKey=«w» MASTER_SYMMETRIC_KEY '«v»'`,
	"DB_PASS: «swordfish»\nOPENAI_KEY=«abc123def»",
	`EnvVar(name=DB_PASSWORD, value=«x», valueFrom=null) [{'name': 'DB_PASSWORD', 'value': '«y»'}]`,
	`Authorization=[«Basic x»] X-Auth-Token=[«y»] Authorization: SSWS «z» Cookie: «session=w» ?delegation=«v»&code=«abc123def»`,
	`['mysql', '-p«x»'] Map(password -> «Some(y)», eventhubs.connectionString -> «abc123==»)`,
	// Tokens that say what they are
	"-----BEGIN RSA PRIVATE KEY-----«\nMIIE\nabc\n»-----END RSA PRIVATE KEY----- is invalid",
	`cannot verify «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln».`,
	`used «dapi` + strings.Repeat("0a", 16) + `» and «ghp_` + strings.Repeat("a1", 18) + `»`,
}

var plainTexts = []string{
	`tokenize the corpus`, `count the tokens: 512`, `rotate secret keys`, `password reset emails`, `the secretary: Ann`,
	`collect at token.py:12`, `count at secrets.py:3`, `run at /jobs/password.scala:7`,
	"\tat org.apache.hadoop.security.token.Token.renew(Token.java:123)",
	`SecretManager$InvalidToken: token (HDFS_DELEGATION_TOKEN token 12345 for bob) can't be found in cache`,
	`Failed to get token: java.io.IOException: closed`, `Failed to read the secret: Access denied`,
	`Unrecognized token 'abc123': was expecting a value`, `Unexpected token: SELECT`,
	`Access denied for user 'a'@'h' (using password: YES)`, `FATAL: password authentication failed for user "a"`,
	`Invalid password: please try again`, `the bearer token is missing`, `Bearer authentication failed`,
	`HashAggregate(keys=[token#1, password#2], functions=[count(1)])`, `Exchange hashpartitioning(token#1, 200)`,
	`SortMergeJoin [token#1], [token#2], Inner, (password#3 = password#4)`, `Filter (token#1 = the)`,
	`ReadSchema: struct<password:string,token:array<string>,secret:int>`, `[id: bigint, token: string, password: string]`,
	`SELECT a.token FROM a JOIN b ON a.token = b.token AND a.password = b.password`,
	`INSERT INTO t (password, email) VALUES (?, ?)`, `df.groupBy("token", "lang")`, `['id', 'password', 'name']`,
	`tokenizer=bert max_tokens=512 token_count=5 partition_key=day primaryKey=id key=value`,
	`spark://CoarseGrainedScheduler@host:7077,spark://Worker@other:7078`, `abfss://logs@account.dfs.core.windows.net/a`,
	`http://host:8042/node/containerlogs/c/bob@EXAMPLE.COM/stderr?start=-4096`, `http://[::1]:80/a@b`,
	`jdbc:oracle:thin:@//db:1521/x`, `beeline -u jdbc:hive2://h`, `PWD=/home/bob`, `password.file=/etc/p`,
	`password=${env:DB_PASSWORD}`, `password={{secrets/a/b}}`, `password=****`, `password=`, `password=''`,
	`ON f.customer_key = d.cust_sk AND a.token = b.word`, `Filter (customer_key#12 = cust_sk#44) AND (token#12 = word#13)`,
	`EqualTo(customer_key,42) DATE_KEY=20240101`, `s3a://b/token=BTC/account_key=123/pass=1/part-0.parquet`,
	`Unable to load AWS credentials: AWS_ACCESS_KEY_ID not set`, `Token: HDFS_DELEGATION_TOKEN token 123`, `Invalid password: too short`,
	`password = os.environ["DB_PASSWORD"]`, `token = fetch(url)`, `connect(password=dbutils.secrets.get("a", "b"))`,
	`sk-learn-random-forest-training-pipeline-v2`, `build token v2_features`, `max_token=512`, `jdbc:hive2://h:10000/;auth=noSasl`,
	`[hdfs://namenode:80..., hdfs://namenode:8020/user/bob/tab...`, `the user is identified by email`, `aes_encrypt(a#1, key#2, GCM)`,
	`SET password = sha2(p, 256)`, `docker://repo:v1@sha256:abc`,
	`task-result-getter-0 disk-0123456789012345678901234567890123456789`, `EURASIA0123456789ABCDEF`,
}

func unmark(marked string) (text, want string) {
	for i, piece := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		text += piece
		if i%2 == 1 {
			piece = conf.Redacted
		}
		want += piece
	}
	return text, want
}

func redactorOf(t testing.TB, settings ...string) *conf.Redactor {
	t.Helper()
	r, err := conf.RedactionRegex.Get(conf.Empty().SetPairs(settings...))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func checkTexts(t *testing.T, r *conf.Redactor, texts ...string) {
	t.Helper()
	for _, marked := range texts {
		for indent := range 9 { // the search for hints goes eight bytes at a time
			text, want := unmark(strings.Repeat(" ", indent) + marked)
			if got := r.RedactText(text); got != want || r.RedactText(got) != want {
				t.Errorf("\ngot   %s\nagain %s\nwant  %s", got, r.RedactText(got), want)
				break
			}
		}
	}
}

func TestCredentialsAreHiddenAndTheRestIsKept(t *testing.T) {
	checkTexts(t, redactorOf(t), credentials...)
	checkTexts(t, redactorOf(t, "spark.redaction.regex=nothing"), credentials...)
}

func TestTextWithoutCredentialsIsKept(t *testing.T) { checkTexts(t, redactorOf(t), plainTexts...) }

func TestPatternsReachText(t *testing.T) {
	checkTexts(t, redactorOf(t, "spark.redaction.regex=(?i)token|pin|key"),
		`jdbc:x://h?myPin=«1234»&a=b`, `OPTIONS (pin '«1234»')`, `pin the tokenizer=bert`, `HashAggregate(keys=[a#1])`)
	checkTexts(t, redactorOf(t, `spark.redaction.string.regex=\d{3}-\d\d|[a-e]{3,}|x*`, `spark.sql.redaction.string.regex=(?<=é )Z\w+`),
		`ssn «123-45», password=«hunter2», é «Zoo» Zoo`, `«bad»`)
	checkTexts(t, redactorOf(t, `spark.redaction.string.regex=jdbc:\S+`), `open «jdbc:x://h?password=a&db=b» now`)
}

func TestABadPatternForTextNamesItsKey(t *testing.T) {
	_, err := conf.RedactionRegex.Get(conf.Empty().Set("spark.sql.redaction.string.regex", "(a"))
	if err == nil || !strings.Contains(err.Error(), "spark.sql.redaction.string.regex") {
		t.Errorf("got %v", err)
	}
}

func TestEveryPatternChangesTheFingerprint(t *testing.T) {
	for _, key := range []string{"spark.redaction.regex", "spark.redaction.string.regex", "spark.sql.redaction.string.regex"} {
		if redactorOf(t, key+"=a").Fingerprint() == redactorOf(t, key+"=b").Fingerprint() {
			t.Errorf("%s does not", key)
		}
	}
}

func TestStorageCredentialsAreSecretsUnderAnyPattern(t *testing.T) {
	r := redactorOf(t, "spark.redaction.regex=nothing")
	for _, marked := range []string{
		"fs.s3a.access.key=«a»", "fs.s3a.bucket.b.secret.key=«a»", "fs.s3a.session.token=«a»", "fs.s3a.encryption.key=«a»",
		"fs.s3a.server-side-encryption.key=«a»", "fs.s3a.proxy.password=«a»", "fs.gs.encryption.key=«a»",
		"fs.gs.auth.service.account.private.key=«a»", "fs.gs.auth.service.account.private.key.id=«a»",
		"fs.azure.account.key=«a»", "fs.azure.account.key.a.dfs.core.windows.net=«a»", "fs.azure.sas.c.a.blob.core.windows.net=«a»",
		"fs.azure.sas.fixed.token=«a»", "fs.azure.account.oauth2.client.secret.a.dfs.core.windows.net=«a»",
		"spark.nats.token=«a»", "spark.nats.password=«a»", "spark.nats.url=nats://u:«p»@host", "spark.executorEnv.OPENAI_API_KEY=«a»",
		"kafka.basic.auth.user.info=«a:b»", "spark.datasource.bigquery.credentials=«abc»", "db.pass=«a»", "db.pwd=«a»",
		"spark.redis.auth=«a»", "spark.executorEnv.DB_PW=«a»", "spark.executorEnv.OPENAI_KEY=«abc123»",
		"fs.azure.encryption.encoded.client-provided-key=«a»",
		"spark.nats.credentials=/etc/nats.creds", "spark.executorEnv.PWD=/work", "fs.azure.sas.expiry.period=90d",
		"hadoop.security.authorization=false", "fs.azure.account.keyprovider.a=org.example.P", "spark.sql.partition.key=day",
	} {
		setting, want := unmark("spark.hadoop." + marked)
		key, value, _ := strings.Cut(setting, "=")
		if got := key + "=" + r.Redact(key, value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALabelIsTextAndNoSecret(t *testing.T) {
	r := redactorOf(t)
	for _, key := range []string{"spark.app.name", "spark.job.description", "spark.jobGroup.id", "callSite.short"} {
		text, want := unmark("tokenize the corpus at mysql://a:«b»@c")
		if got := r.Redact(key, text); got != want {
			t.Errorf("%s: got %s", key, got)
		}
	}
}

func TestTheQuickTestMissesNothing(t *testing.T) {
	pieces := strings.Fields(`sec ret SECRET pass word Token access . KEY key Id x = : ' " :// @ pwd pin 1 & eyJ`)
	text := rapid.SliceOfN(rapid.SampledFrom(append(pieces, " ")), 0, 10)
	for _, r := range []*conf.Redactor{redactorOf(t), redactorOf(t, "spark.redaction.regex=pin|x1")} {
		rapid.Check(t, func(t *rapid.T) {
			s := strings.Join(text.Draw(t, "text"), "")
			if (r.Redact("a", s) != s || r.Redact(s, "b") != "b") && !r.MayRedact([]byte(`"`+s+`"`)) {
				t.Fatalf("%q", s)
			}
		})
	}
}

func TestAnyPieceOfATextCanBeRedacted(t *testing.T) {
	r := redactorOf(t, "spark.redaction.regex=pin")
	for _, marked := range append(credentials, plainTexts...) {
		text, _ := unmark(marked)
		for i := range len(text) {
			checkKeepsTheRest(t, r, text[:i])
			checkKeepsTheRest(t, r, text[i:])
		}
	}
}

func checkKeepsTheRest(t *testing.T, r *conf.Redactor, text string) {
	rest := text
	for kept := range strings.SplitSeq(r.RedactText(text), conf.Redacted) {
		_, after, found := strings.Cut(rest, kept)
		if !found {
			t.Fatalf("%q is not of %q", kept, text)
		}
		rest = after
	}
}

func FuzzRedactText(f *testing.F) {
	for _, marked := range append(credentials, plainTexts...) {
		text, _ := unmark(marked)
		f.Add(text)
	}
	r := redactorOf(f, "spark.redaction.regex=pin")
	f.Fuzz(func(t *testing.T, text string) { checkKeepsTheRest(t, r, text) })
}

// BenchmarkRedactText shows that texts made to slow the rules down take linear time.
func BenchmarkRedactText(b *testing.B) {
	r := redactorOf(b)
	for _, piece := range []string{"+- Project [a#1, b#2]\n", "pass", "password=${", "a://b:", "token: x;", "eyJa ", "<password>"} {
		text := strings.Repeat(piece, 1<<20/len(piece))
		b.Run(strings.TrimSpace(piece), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				r.RedactText(text)
			}
		})
	}
}
