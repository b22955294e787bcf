package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/download"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/oci"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/pin"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
)

// IsOCI reports a location in a registry.
func IsOCI(location string) bool { return strings.HasPrefix(location, "oci://") }

// Pull gets what an oci:// location holds, chart or not, with Helm's logins. It checks the pin and cosign's signature.
func (f *Fetcher) Pull(ctx context.Context, r Ref, t Trust) (*oci.Artifact, error) {
	_, own := oci.Split(r.Location)
	tag, _, _ := strings.Cut(own, "@")
	if given := strings.TrimSpace(r.Version); given != "" && tag != "" && !strings.HasPrefix(tag, "sha256:") && tag != given {
		return nil, remedy.Errorf("its address has the tag %.80q, and %s is %.80q; give one of them", tag, remedy.ChartVersion, given)
	}
	a, err := pin.Fetch(t.Pins, r.Request(), func(pinned pin.Content) (*oci.Artifact, pin.Content, error) {
		version := cmp.Or(pinned.Digest, own, r.wanted())
		a, err := f.artifacts.Do(ctx, fmt.Sprintf("%#v %s", r, version), func() (a *oci.Artifact, err error) {
			err = r.inRegistry(ctx, func(repo *remote.Repository) (err error) {
				a, err = oci.Pull(ctx, repo, version)
				return err
			})
			return a, err
		})
		if err != nil {
			return nil, pin.Content{}, err
		}
		tagged := *a
		tagged.Tag = cmp.Or(a.Tag, pinned.Version)
		return &tagged, pin.Content{Version: a.Tag, Digest: a.Digest}, nil
	})
	if err != nil || t.CosignKey == "" {
		return a, err
	}
	_, err = f.verified.Do(ctx, [2]string{a.Digest, t.CosignKey}, func() (struct{}, error) {
		key, err := oci.ReadKey(t.CosignKey)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, r.inRegistry(ctx, func(repo *remote.Repository) error { return oci.Verify(ctx, repo, a.Digest, key) })
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (f *Fetcher) fromRegistry(ctx context.Context, r Ref, t Trust) (packed, error) {
	a, err := f.Pull(ctx, r, t)
	if err != nil {
		return packed{}, err
	}
	archive, provenance := a.Chart()
	if archive == nil {
		return packed{}, errors.New(`it holds no chart's archive; push one with "helm push"`)
	}
	p := packed{data: archive, digest: a.Digest, provenance: func(context.Context) ([]byte, error) {
		if provenance == nil {
			return nil, errors.New(`it was pushed without one; sign it with "helm package --sign"`)
		}
		return provenance, nil
	}}
	version := strings.ReplaceAll(a.Tag, "_", "+")
	if _, err := semver.NewVersion(version); err == nil {
		repository, _ := oci.Split(r.shown())
		p.name, p.version = path.Base(repository), version
	}
	return p, nil
}

// inRegistry runs work until it succeeds or more tries cannot help.
func (r Ref) inRegistry(ctx context.Context, work func(*remote.Repository) error) error {
	location, _ := oci.Split(withoutCredentials(r.Location))
	repo, err := remote.NewRepository(strings.TrimPrefix(location, "oci://"))
	if err != nil {
		return fmt.Errorf("%w; write oci://HOST/NAME", err)
	}
	client, err := r.httpClient()
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	credential, err := r.credential()
	if err != nil {
		return err
	}
	repo.PlainHTTP, repo.Client = r.PlainHTTP, &auth.Client{Client: client, Cache: auth.NewCache(), Credential: r.confined(credential)}
	return fetch(ctx, r.loginCommand(), func() error { return work(repo) })
}

// httpClient has no retries of its own, since fetch does them for all servers.
func (r Ref) httpClient() (*http.Client, error) {
	config, err := r.tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := download.Limit(confine.Transport(newTransport(config)), maxDownload)
	return &http.Client{Timeout: getter.DefaultHTTPTimeout * time.Second, Transport: transport}, nil
}

// credential takes the Ref's, or else Helm's logins and then Docker's, as Helm does.
func (r Ref) credential() (auth.CredentialFunc, error) {
	if r.Username != "" && r.Password != "" {
		return func(context.Context, string) (auth.Credential, error) {
			return auth.Credential{Username: r.Username, Password: r.Password}, nil
		}, nil
	}
	file, options := cli.New().RegistryConfig, credentials.StoreOptions{DetectDefaultNativeStore: true}
	helms, err := credentials.NewStore(file, options)
	if err != nil {
		return nil, fmt.Errorf("cannot read the registry logins: %w; repair or remove %s", err, file)
	}
	if dockers, err := credentials.NewStoreFromDocker(options); err == nil {
		return credentials.Credential(credentials.NewStoreWithFallbacks(helms, dockers)), nil
	}
	return credentials.Credential(helms), nil
}
