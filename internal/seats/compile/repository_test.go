package compile

import (
	"fmt"
	"strings"
	"testing"
)

const proposer = `
seats: [{name: a, events: [{type: "release.*", cluster: "prod-*"}, {type: stack.failed, cluster: prod}]}]
harnessProfiles: [{name: default, image: i, command: [h]}]
connections:
- {name: git, secretRef: {name: s, key: k}, repository: {url: "https://git.invalid/acme/platform", stacks: [platform], paths: [./values/]}}
grants:
- {to: "seat:a", actions: [cluster.read], resource: "cluster:prod*"}
- {to: "seat:a", actions: [stack.propose], resource: "stack:platform"}
`

func TestGrantsOnClustersAndStacks(t *testing.T) {
	for _, c := range [][3]string{
		{`"cluster:prod*"`, `"cluster:prod"`, `has events in cluster "prod-*", where the seat has no grant of cluster.read`},
		{"[cluster.read]", "[unit.read]", "so needs a grant of cluster.read"},
		{"stack.failed", "stack.fails", "or be one of release.drift"},
		{"cluster: prod}", "space: prod}", "stack.failed takes no space"},
		{"stack.failed", "unit.drift", "which takes a space"},
		{"stack:platform", "stack:plat*", `no connection has "plat*"`},
		{"stack:platform", "connection:git", "which no seat can call"},
		{"secretRef: {name: s, key: k}, ", "", "is needed, for the forge's token"},
		{"https://git.invalid/acme", "https://git.invalid", "repository.url: must be such as"},
		{"https://git.invalid", "https://a:sesame@git.invalid", "with no user"},
		{"[platform]", "[platform, platform]", "has stack platform already"},
		{"[./values/]", "[]", "a dot stands for all"},
		{"./values/", "../values", "must lead down"},
		{"./values/", ".github", "must lead down"},
		{"paths:", "forge: svn, paths:", "none of github"},
		{"paths:", "forge: gitea, githubAppID: '1', paths:", "only for GitHub"},
		{"repository:", "http: {}, repository:", "must have one of"},
	} {
		_, err := compileText(t, strings.Replace(proposer, c[0], c[1], 1))
		if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s gave %v, want %s", c[1], err, c[2])
		}
	}
}

func TestARepositoryThatChangesIsAnotherRight(t *testing.T) {
	for _, c := range []struct {
		old, new, gains string
		kept            bool
	}{
		{"./values/", ".", "(. in https://git.invalid/acme/platform) with Secret s/k", true},
		{"./values/", "values/shop.yaml", "values/shop.yaml in", false},
		{"acme/platform", "acme/other", "acme/other", false},
	} {
		before, err := compileText(t, proposer)
		if err != nil {
			t.Fatal(err)
		}
		after, _ := compileText(t, strings.Replace(proposer, c.old, c.new, 1))
		if gains := fmt.Sprint(Plan(before, after, Builtin())[0].Gains); !strings.Contains(gains, c.gains) {
			t.Errorf("%s gains %s", c.new, gains)
		}
		if changed := before.Narrow(&after.Organization); c.kept != (len(changed) == 0) {
			t.Errorf("%s leaves %v", c.new, before.Seats[0].Rights)
		}
	}
}
