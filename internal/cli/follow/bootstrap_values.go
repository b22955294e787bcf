package follow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lockstep-fleet/lockstep/internal/releases/source/git"
	"github.com/lockstep-fleet/lockstep/internal/releases/stackfile"
)

// maxStored is what a Secret can hold.
const maxStored = 1 << 20

var (
	imageName    = regexp.MustCompile(`^([^\s@]+?)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

type chartValues struct {
	Image struct {
		Repository string `json:"repository"`
		Tag        string `json:"tag,omitempty"`
		Digest     string `json:"digest,omitempty"`
	} `json:"image"`
	Connection connectionValues `json:"connection,omitzero"`
	Follower   followerValues   `json:"follower"`
}

type followerValues struct {
	Enabled     bool           `json:"enabled"`
	Name        string         `json:"name"`
	URL         string         `json:"url"`
	Context     string         `json:"context"`
	Flags       map[string]any `json:"flags,omitempty"`
	SecretName  string         `json:"secretName,omitempty"`
	Token       secretKey      `json:"token,omitzero"`
	Files       []string       `json:"files,omitempty"`
	Variables   []string       `json:"variables,omitempty"`
	Namespaces  []string       `json:"namespaces,omitempty"`
	ClusterWide bool           `json:"clusterWide,omitempty"`
}

// check refuses here what would otherwise only keep a pod from starting.
func (b *bootstrap) check(location string) error {
	parsed, err := url.Parse(strings.TrimPrefix(strings.TrimPrefix(location, "git::"), "git+"))
	web := err == nil && strings.HasPrefix(parsed.Scheme, "http")
	ssh := b.repository.ssh
	switch {
	case !web && !git.IsAddress(location):
		return errors.New("a pod must reach the repository; name it as https://…, ssh://… or USER@HOST:PATH")
	case err == nil && parsed.User != nil && (web || strings.Contains(parsed.User.String(), ":")):
		return errors.New("the URL has credentials, which the pod would show; give them with --username and --token-file")
	case (err != nil || parsed.Scheme == "ssh" || parsed.Opaque != "") && (ssh.KeyFile == "" || ssh.KnownHostsFile == ""):
		return errors.New("a pod has no keys of its own for SSH; give --ssh-key-file and --known-hosts-file")
	}
	if err := b.forgeFlags.check(); err != nil {
		return err
	}
	if _, err := b.notify.destinations(); err != nil {
		return err
	}
	return b.checkFlags()
}

// valuesFor turns the flags into the chart's values, and the keys of a Secret.
func (b *bootstrap) valuesFor(location string) (v chartValues, secrets map[string][]byte, err error) {
	image := imageName.FindStringSubmatch(b.image)
	if image == nil || image[2]+image[3] == "" {
		return v, nil, errors.New("--image must name Lockstep's image with a tag or a digest; push the one from `make dist` to your registry")
	}
	v.Image.Repository, v.Image.Tag, v.Image.Digest = image[1], image[2], image[3]
	f := &v.Follower
	*f = followerValues{Enabled: true, URL: location, Flags: map[string]any{}, Namespaces: b.namespaces, ClusterWide: len(b.namespaces) == 0}
	secrets = map[string][]byte{}
	b.passed.VisitAll(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		variable := flag.Annotations[variableNote]
		switch {
		case err != nil, flag.Name == "in-cluster-context":
		case !flag.Changed && variable != nil && os.Getenv(variable[0]) != "":
			secrets[flag.Name] = []byte(os.Getenv(variable[0]))
		case !flag.Changed:
		case strings.HasSuffix(flag.Name, "-file"), flag.Name == "keyring":
			secrets[flag.Name], err = readFlagFile(flag.Name, flag.Value.String(), maxStored)
		case isList:
			f.Flags[flag.Name] = list.GetSlice()
		default:
			f.Flags[flag.Name] = flag.Value.String()
		}
	})
	f.Files = slices.Sorted(maps.Keys(secrets))
	f.Variables = slices.Compact(slices.Sorted(slices.Values(b.variables)))
	for _, name := range f.Variables {
		if !variableName.MatchString(name) {
			return v, nil, errors.New("--copy-env takes the names of variables, without their values")
		} else if os.Getenv(name) == "" {
			return v, nil, fmt.Errorf("--copy-env names %.80s, which is not set", name)
		}
		secrets[name] = []byte(os.Getenv(name))
	}
	return v, secrets, err
}

// fit adds what depends on the stack's file, which may be nil.
func (b *bootstrap) fit(file *stackfile.File, f *followerValues, secrets map[string][]byte) error {
	f.Name = b.name
	if file != nil {
		f.Name = cmp.Or(b.name, file.Stack.Name)
	}
	if !followerName.MatchString(f.Name) {
		return fmt.Errorf("%.80q cannot name a follower; give --name up to 35 lower-case letters, digits and '-'", f.Name)
	}
	if err := b.fitClusters(file, f, secrets); err != nil {
		return err
	}
	if len(secrets) > 0 {
		f.SecretName = releasePrefix + f.Name
	}
	isHome := file != nil && (file.Unlisted || file.Clusters[0].Context == f.Context && !file.Clusters[0].Target)
	if isHome && !f.ClusterWide && !slices.Contains(f.Namespaces, file.Stack.Namespace) {
		return fmt.Errorf("--only-namespaces must have %s, where the stack keeps its ledger", file.Stack.Namespace)
	}
	return nil
}
