package secret

import (
	"strings"
	"testing"
)

func TestSecretsAreKnownByNameOrForm(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"GITHUB_TOKEN", "abcd1234"}:                     "[redacted]",
		{"aws_access_key_id", "abcd1234"}:                "[redacted]",
		{"KEYBOARD", "dvorak"}:                           "dvorak",
		{"USE_AUTH", "1"}:                                "1",
		{"URL", "postgres://app:p%40ss-word@db/app"}:     "postgres://app:[redacted]@db/app",
		{"URL", "postgres://db/app?password=abcd1234"}:   "postgres://db/app?password=[redacted]",
		{"DSN", "host=db password='abcd1234'"}:           "host=db password='[redacted]'",
		{"DSN", "host=db password='two words99'"}:        "host=db password='[redacted]'",
		{"DSN", `password = 'it\'s mine' host=db`}:       "password = '[redacted]' host=db",
		{"DSN", "Host=db;Password=two words;Port=1"}:     "Host=db;Password=[redacted];Port=1",
		{"DSN", "user:p@ss/word@tcp(db)/x"}:              "user:[redacted]@tcp(db)/x",
		{"DSN", "user:abcd1234@/x"}:                      "user:[redacted]@/x",
		{"URL", "jdbc:mysql://user:abcd1234@db/x"}:       "jdbc:mysql://user:[redacted]@db/x",
		{"URL", "https://example.com/@scope/x"}:          "https://example.com/@scope/x",
		{"USE_AUTH", "true"}:                             "true",
		{"URL", "https://h/x?api_key=ab%2Fcd&page=1000"}: "https://h/x?api_key=[redacted]&page=1000",
		{"REPO", "https://0123456789abcdef@h/x"}:         "https://[redacted]@h/x",
		{"GH", "ghp_0123456789abcdef"}:                   "[redacted]",
		{"IMAGE", "redis:latest@sha256:12ab"}:            "redis:latest@sha256:12ab",
	} {
		if got := Find(map[string]string{pair[0]: pair[1]}).Redact(pair[1]); got != want {
			t.Errorf("%s: got %q, want %q", pair[0], got, want)
		}
	}
}

func TestNamesOfCredentials(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "MYSQL_PWD AUTHORIZATION GH_PAT AWS_ACCESSKEY SSH_KEYS SSHPASS DBPWD DB_PW KEY2 dbPwd x-api-key REDISCLI_AUTH SLACK_WEBHOOK_URL APP_JWT",
		false: "PWD OLDPWD PATH GOPATH PATTERN GIT_AUTHOR_NAME XAUTHORITY VALKEY_HOST GIT_ASKPASS PROXY_BYPASS KEYBOARD GOPRIVATE",
	} {
		for name := range strings.FieldsSeq(names) {
			if In(name, "abcd1234") != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}

func TestPartsOfASecretAreHidden(t *testing.T) {
	for _, c := range []struct{ value, text, want string }{
		{"user: deploy\r\npass: Xk9Q\r\n", "    user: deploy\n        pass: Xk9Q\n", "    [redacted]\n        [redacted]\n"},
		{"{\n  \"secret\": \"Xk9Q\",\n}", "{ Xk9Q }", "{ [redacted] }"},
		{"Xk9Q\n", "<Xk9Q>", "<[redacted]>"},
		{`Xk"9Q`, `"Xk\"9Q"`, `"[redacted]"`},
		{"two words", "TestA/two_words", "TestA/[redacted]"},
		{"q9&w<7/K p", `q9%26w%3C7%2FK+p q9&w%3C7%2FK%20p "q9\u0026w\u003c7/K p" /tmp/q9&w7K_p1`, `[redacted] [redacted] "[redacted]" /tmp/[redacted]1`},
		{"Bearer Xk9Q", "got Xk9Q", "got [redacted]"},
		{"wJalrXUtnFEMI/K7MDENG/bPxRfiCY", "data/wJalrXUtnFEMI is missing", "data/[redacted] is missing"},
		{"/project/testdata/login", "project testdata", "project testdata"},
	} {
		if got := Find(map[string]string{"TOKEN": c.value}).Redact(c.text); got != c.want {
			t.Errorf("%q: got %q, want %q", c.value, got, c.want)
		}
	}
}

func TestOnlyTheSameSecretUnseals(t *testing.T) {
	const name = "content data/hunter2.json"
	// The second secret is a part of the first one's mark.
	set := Find(nil, "hunter2", Find(nil, "hunter2").Seal("hunter2")[10:20])
	sealed := set.Seal(name)
	if strings.Contains(sealed, "hunter2") || set.Seal(sealed) != sealed {
		t.Errorf("sealed as %q, then as %q", sealed, set.Seal(sealed))
	}
	if got, ok := set.Unseal(sealed); !ok || got != name {
		t.Errorf("got %q, %v", got, ok)
	}
	for _, other := range []*Set{nil, Find(nil, "hunter3")} {
		if got, ok := other.Unseal(sealed); ok || other.Redact(got) != "content data/[redacted].json" {
			t.Errorf("another set got %q, %v", got, ok)
		}
	}
}
