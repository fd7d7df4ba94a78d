package config

import "testing"

func TestAHelperServesOnlyWhatTheUserMeant(t *testing.T) {
	const server = "grpcs://Cache.example.com:443"
	for name, c := range map[string]struct {
		file, variable, flag, want string
		refused                    bool
	}{
		"the user's own server":         {variable: "login", want: "login"},
		"a repository's server":         {file: server, variable: "login", refused: true},
		"that, by the flag":             {file: server, flag: "%workspace%/a=b", want: "/root/a=b"},
		"that, by its host":             {file: server, variable: "cache.example.com=./login", want: "/dir/login"},
		"that, by its domain":           {file: server, variable: "*.example.com=login\nexample.org=other", want: "login"},
		"a host is no domain":           {file: server, variable: "example.com=login"},
		"a domain that ends as its own": {file: server, variable: "*.ample.com=login"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("ASSAY_REMOTE_CREDENTIAL_HELPER", c.variable)
			flags := []Override{{"cache", server}}
			if c.flag != "" {
				flags = append(flags, Override{"credential-helper", c.flag})
			}
			if c.file != "" {
				flags = flags[1:]
			}
			r, err := Remote{Cache: c.file}.Resolve("/root", "/dir", flags)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := r.HelperFor(server); got != c.want || (err != nil) != c.refused {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
