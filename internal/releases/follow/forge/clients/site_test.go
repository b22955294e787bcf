package clients

import (
	"fmt"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	for _, c := range []struct{ repository, kind, address, want string }{
		{"https://github.com/acme/app.git", "", "", "https://api.github.com/ acme/app true"},
		{"git@github.com:acme/app.git", "", "", "https://api.github.com/ acme/app true"},
		{"ssh://git@ssh.github.com:443/acme/app", "", "", "https://api.github.com/ acme/app true"},
		{"http://github.com/acme/app", "", "", "https://api.github.com/ acme/app false"},
		{"https://acme.ghe.com/acme/app/", "", "", "https://api.acme.ghe.com/ acme/app true"},
		{"https://github.com.example/acme/app", "github", "", "https://github.com.example/api/v3/ acme/app true"},
		{"https://ada:secret@gitlab.com/a/b/c.git", "", "", "https://gitlab.com/api/v4/ a/b/c true"},
		{"https://git.example/lab/a/b/c.git", "gitlab", "https://git.example/lab/", "https://git.example/lab/api/v4/ a/b/c true"},
		{"http://git.example:3000/tea/acme/app.git", "gitea", "", "http://git.example:3000/tea/api/v1/ tea/acme/app true"},
		{"ssh://git@git.example:2222/acme/app.git", "gitea", "", "https://git.example/api/v1/ acme/app true"},
		{"https://mirror.example/acme/app", "gitea", "https://git.example", "https://git.example/api/v1/ acme/app false"},
		{"https://git.example/acme/app", "gitea", "http://git.example", "http://git.example/api/v1/ acme/app false"},
		{"https://git.example/acme/app", "gitea", "https://git.example:8443", "https://git.example:8443/api/v1/ acme/app false"},
		{"file:///srv/git/acme/app.git", "gitlab", "https://git.example", "https://git.example/api/v4/ acme/app false"},
		{"git@git.example:acme/app.git", "", "", "does not say where"},
		{"file:///srv/acme/app", "gitea", "", "does not say where"},
		{"https://git.example/app.git", "gitea", "", "OWNER/NAME"},
		{"https://git.example/acme/app", "", "git.example", "must be such as"},
		{"https://git.example/acme/app", "", "https://ada:secret@git.example", "no user"},
	} {
		site, err := Locate(c.repository, Kind(c.kind), c.address)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s %t", site.api(), strings.Join(site.path, "/"), site.SameHost)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
