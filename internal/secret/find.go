package secret

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

const (
	// shortest keeps a value such as "1" from blotting out ordinary output.
	shortest = 4
	// longWord is the length from which a word is too long to be an ordinary one.
	longWord = 16
)

// A name suggests a credential by one of its words, which are in upper case here.
var (
	wordParts   = strings.Fields("TOKEN SECRET PASSWORD PASSWD PASSPHRASE PASSCODE CREDENTIAL APIKEY ACCESSKEY PRIVATEKEY AUTHORIZATION AUTHORISATION BEARER COOKIE WEBHOOK MNEMONIC")
	wordEndings = strings.Fields("KEY KEYS PASS PWD AUTH CREDS JWT")
	wholeWords  = strings.Fields("PAT PATS PW PSW PSWD CRED PIN PSK OTP TOTP SALT PEPPER SAS SIG SIGNATURE HMAC SESSIONID")
	// lookalikes only happen to end like a credential.
	lookalikes = strings.Fields("OLDPWD VALKEY MONKEY HOTKEY HOTKEYS TURKEY BYPASS COMPASS ASKPASS")
)

// tokenPrefixes begin the tokens of well-known services.
var tokenPrefixes = strings.Fields("ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- sk_live_")

// passwordForms match the ways in which an address holds a password, which is
// their first group.
var passwordForms = sync.OnceValue(func() (forms []*regexp.Regexp) {
	for _, form := range []string{
		`password\s*=\s*'((?:[^'\\]|\\.)*)'`,
		`password\s*=\s*"((?:[^"\\]|\\.)*)"`,
		`(?:^|\s)(?:ssl)?password\s*=\s*((?:[^\s'"\\]|\\.)(?:[^\s\\]|\\.)*)`,
		`[?&](?:ssl)?password=([^&\s]+)`,
		`;\s*(?:password|pwd)\s*=\s*([^;'"][^;]*)`,
		`^(?:password|pwd)\s*=\s*([^;'"][^;]*);`,
		`://[^\s:/@]*:([^\s/]+)@`,
		// With no scheme, as in user:password@tcp(host)/name and user:password@host:1.
		`^[^\s:/]*:((?:[^/]|/[^/])(?:[^:]|:+[^:/])*:*)@(?:\w+\(.*\)|[\w.:-]*/|[\w.-]+:\d{1,5}$)`,
	} {
		forms = append(forms, regexp.MustCompile("(?i)"+form))
	}
	return forms
})

// escapes undoes the backslashes of a keyword's value.
var escapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\ `, " ")

// In reports whether a variable's value holds something that must not be shown.
func In(name, value string) bool { return len(find(name, value)) > 0 }

// namesCredential reads names such as GH_PAT, PGPASS2, x-api-key and dbPwd.
func namesCredential(name string) bool {
	var spaced strings.Builder
	before := ' '
	for _, r := range name {
		if !unicode.IsLetter(r) {
			r = ' '
		} else if unicode.IsUpper(r) && unicode.IsLower(before) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToUpper(r))
		before = r
	}
	upper := strings.ToUpper(name)
	if slices.ContainsFunc(wordParts, func(part string) bool { return strings.Contains(upper, part) }) {
		return true
	}
	return name != "PWD" && slices.ContainsFunc(strings.Fields(spaced.String()), func(word string) bool {
		return slices.Contains(wholeWords, word) || !slices.Contains(lookalikes, word) &&
			slices.ContainsFunc(wordEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

func looksLikeCredential(value string) bool {
	return strings.Contains(value, "PRIVATE KEY-----") ||
		len(value) >= longWord && slices.ContainsFunc(tokenPrefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
}

// find returns all of a value if it is a credential, and the credentials of an address.
func find(name, value string) []string {
	var secrets []string
	if namesCredential(name) || looksLikeCredential(value) {
		secrets = append(secrets, value)
	}
	if address, err := url.Parse(value); err == nil {
		if password, ok := address.User.Password(); ok {
			_, escaped, _ := strings.Cut(address.User.String(), ":")
			secrets = append(secrets, password, escaped)
		} else if user := address.User.Username(); len(user) >= longWord && strings.HasPrefix(address.Scheme, "http") {
			secrets = append(secrets, user)
		}
		for pair := range strings.SplitSeq(address.RawQuery, "&") {
			if key, escaped, _ := strings.Cut(pair, "="); namesCredential(key) {
				secrets = append(secrets, escaped, address.Query().Get(key))
			}
		}
	}
	// Most runs have no such value, and compile nothing.
	if lower := strings.ToLower(value); strings.Contains(lower, "@") || strings.Contains(lower, "password") || strings.Contains(lower, "pwd") {
		for _, form := range passwordForms() {
			for _, match := range form.FindAllStringSubmatch(value, -1) {
				secrets = append(secrets, match[1], escapes.Replace(match[1]))
			}
		}
	}
	return slices.DeleteFunc(secrets, isTrivial)
}

// isTrivial also covers a switch, as in USE_AUTH=true.
func isTrivial(text string) bool {
	return len(text) < shortest || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// forms returns the texts by which a secret, or a telling part of it, can show.
func forms(secret string) []string {
	all := []string{secret}
	// Package testing indents each line of a message, so the whole is not found there.
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		// It also puts underscores for the spaces in a subtest's name.
		quoted := strconv.Quote(line)
		all = append(all, line, quoted[1:len(quoted)-1], strings.ReplaceAll(line, " ", "_"))
		encoded, _ := json.Marshal(line) // A string always encodes.
		all = append(all, string(encoded[1:len(encoded)-1]), url.PathEscape(line), url.QueryEscape(line), strings.Map(inFolderName, strings.ReplaceAll(line, " ", "_")))
		if i := strings.IndexAny(line, ":="); i > 0 {
			all = append(all, find(line[:i], strings.Trim(line[i+1:], " \t\"',"))...)
		}
		words := strings.Fields(line)
		if len(words) == 2 && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(words[0])) {
			all = append(all, words[1])
		}
		for _, word := range words {
			if len(word) >= longWord {
				all = append(append(all, word), pathParts(word)...)
			}
		}
	}
	return slices.DeleteFunc(all, isTrivial)
}

// inFolderName drops what t.TempDir leaves out of a test's name.
func inFolderName(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsNumber(r) || strings.ContainsRune("!#$%&()+,-.=@^_{}~ ", r) {
		return r
	}
	return -1
}

// pathParts splits a word in base 64 at its slashes. Used as a path, it shows folder by folder.
func pathParts(word string) []string {
	const base64, telling = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=", 6
	if strings.Trim(word, base64) != "" {
		return nil
	}
	// A part in lower case alone is more likely the name of a real folder.
	return slices.DeleteFunc(strings.Split(word, "/"), func(part string) bool { return len(part) < telling || part == strings.ToLower(part) })
}
