// Package helmstore reads and writes the Secrets in which Helm 3 and 4 keep their
// releases. It may import the kube client.
package helmstore

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
)

const (
	// Helm sees only Secrets with the first owner.
	ownerHelm     = "helm"
	ownerMigrated = "helm-migrated"

	// maxRecord bounds a record once it is unpacked, and maxSecret when packed.
	maxRecord = 256 << 20
	maxSecret = 1 << 20
)

// Release is one of Helm's revisions.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Version   int    `json:"version"`
	Info      struct {
		FirstDeployed string `json:"first_deployed,omitempty"`
		LastDeployed  string `json:"last_deployed,omitempty"`
		Description   string `json:"description,omitempty"`
		Status        string `json:"status"`
		Notes         string `json:"notes,omitempty"`
	} `json:"info"`
	Chart       Chart          `json:"chart"`
	Config      map[string]any `json:"config,omitempty"`
	Manifest    string         `json:"manifest"`
	Hooks       []Hook         `json:"hooks,omitempty"`
	ApplyMethod string         `json:"apply_method,omitempty"`
}

// Chart is as much of a chart as Helm needs to upgrade or roll back from it.
type Chart struct {
	Metadata json.RawMessage `json:"metadata"`
	Values   json.RawMessage `json:"values"`
}

// Hook is one of a revision's hooks.
type Hook struct {
	Name           string   `json:"name"`
	Kind           string   `json:"kind"`
	Path           string   `json:"path"`
	Manifest       string   `json:"manifest"`
	Events         []string `json:"events"`
	Weight         int      `json:"weight,omitempty"`
	DeletePolicies []string `json:"delete_policies,omitempty"`
}

// Time is when the revision was made, or zero.
func (r *Release) Time() time.Time {
	t, _ := time.Parse(time.RFC3339Nano, r.Info.LastDeployed)
	return t.UTC()
}

type secret struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Metadata   struct {
		Name            string            `json:"name,omitempty"`
		Namespace       string            `json:"namespace,omitempty"`
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Labels          map[string]string `json:"labels"`
	} `json:"metadata"`
	Type string            `json:"type,omitempty"`
	Data map[string][]byte `json:"data,omitempty"`
}

func (s secret) version() int {
	n, _ := strconv.Atoi(s.Metadata.Labels["version"])
	return n
}

// list returns the Secrets with an owner label, oldest first. An empty name or
// namespace means all.
func list(ctx context.Context, c *client.Client, owner, namespace, name string, labelsOnly bool) ([]secret, error) {
	selector := "owner=" + owner
	if name != "" {
		selector += ",name=" + name
	}
	items, _, err := c.List(ctx, client.Query{Resource: client.Secrets, Namespace: namespace, Labels: selector, MetadataOnly: labelsOnly})
	if err != nil {
		return nil, fmt.Errorf("list Helm's releases: %w", err)
	}
	secrets := make([]secret, len(items))
	for i, raw := range items {
		if err := json.Unmarshal(raw, &secrets[i]); err != nil {
			return nil, fmt.Errorf("list Helm's releases: %w", err)
		}
	}
	slices.SortFunc(secrets, func(a, b secret) int { return a.version() - b.version() })
	return secrets, nil
}

// Name identifies one of Helm's releases.
type Name struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Installed lists the releases whose last revision is no uninstall. An empty name
// or namespace means all.
func Installed(ctx context.Context, c *client.Client, namespace, name string) ([]Name, error) {
	secrets, err := list(ctx, c, ownerHelm, namespace, name, true)
	last := map[Name]string{}
	for _, s := range secrets {
		last[Name{s.Metadata.Namespace, s.Metadata.Labels["name"]}] = s.Metadata.Labels["status"]
	}
	var names []Name
	for name, status := range last {
		if status != "uninstalled" {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b Name) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return names, err
}

// LastRevision is 0 for a release that is not installed.
func LastRevision(ctx context.Context, c *client.Client, namespace, name string) (int, error) {
	secrets, err := list(ctx, c, ownerHelm, namespace, name, true)
	if len(secrets) == 0 || secrets[len(secrets)-1].Metadata.Labels["status"] == "uninstalled" {
		return 0, err
	}
	return secrets[len(secrets)-1].version(), nil
}

// HasHidden reports a release that was once migrated.
func HasHidden(ctx context.Context, c *client.Client, namespace, name string) (bool, error) {
	secrets, err := list(ctx, c, ownerMigrated, namespace, name, true)
	return len(secrets) > 0, err
}

// History returns a release's revisions, oldest first.
func History(ctx context.Context, c *client.Client, namespace, name string) ([]*Release, error) {
	secrets, err := list(ctx, c, ownerHelm, namespace, name, false)
	if err != nil {
		return nil, err
	}
	history := make([]*Release, len(secrets))
	for i, s := range secrets {
		if history[i] = decode(s.Data["release"]); history[i] == nil || s.Type != "helm.sh/release.v1" {
			//nolint:staticcheck // A kind's name.
			return nil, fmt.Errorf("Secret %s/%s is not a Helm release record of type helm.sh/release.v1, or is damaged",
				namespace, s.Metadata.Name)
		}
	}
	return history, nil
}

// decode returns nil on any failure, since the reason could quote a value.
func decode(data []byte) *Release {
	packed, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return nil
	}
	var plain io.Reader = bytes.NewReader(packed)
	if unzipped, err := gzip.NewReader(bytes.NewReader(packed)); err == nil {
		plain = unzipped
	}
	var r Release
	if json.NewDecoder(io.LimitReader(plain, maxRecord)).Decode(&r) != nil || r.Version < 1 {
		return nil
	}
	return &r
}

// Hide relabels a release's Secrets so that Helm no longer sees them.
func Hide(ctx context.Context, c *client.Client, namespace, name string) error {
	secrets, err := list(ctx, c, ownerHelm, namespace, name, true)
	for _, s := range secrets {
		if err == nil {
			_, err = c.Patch(ctx, client.Secrets.At(namespace, s.Metadata.Name),
				[]byte(`{"metadata":{"labels":{"owner":"`+ownerMigrated+`"}}}`), client.Write{Manager: ownerHelm, MetadataOnly: true})
		}
	}
	return err
}

// DeleteHidden deletes the Secrets that Hide relabelled. Left behind once their
// release has gone, their names would block Helm's next install.
func DeleteHidden(ctx context.Context, c *client.Client, namespace, name string) error {
	secrets, err := list(ctx, c, ownerMigrated, namespace, name, true)
	for _, s := range secrets {
		if err == nil {
			_, err = c.Delete(ctx, client.Secrets.At(namespace, s.Metadata.Name), client.Preconditions{ResourceVersion: s.Metadata.ResourceVersion},
				false)
		}
	}
	return err
}

// Record is a revision that is ready to be written.
type Record struct {
	name string
	body []byte
}

// Encode fails for a revision that is too large for Helm.
func Encode(r *Release) (Record, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := cmp.Or(json.NewEncoder(zip).Encode(r), zip.Close()); err != nil {
		return Record{}, fmt.Errorf("encode revision %d: %w", r.Version, err)
	}
	s := secret{APIVersion: "v1", Kind: "Secret", Type: "helm.sh/release.v1",
		Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())}}
	if len(s.Data["release"]) > maxSecret {
		return Record{}, fmt.Errorf("revision %d is over 1 MiB when packed, which Helm cannot store", r.Version)
	}
	s.Metadata.Name = fmt.Sprintf("sh.helm.release.v1.%s.v%d", r.Name, r.Version)
	s.Metadata.Labels = map[string]string{"owner": ownerHelm, "name": r.Name, "status": r.Info.Status, "version": strconv.Itoa(r.Version)}
	body, err := json.Marshal(s)
	return Record{s.Metadata.Name, body}, err
}

// Write stores the record, over any that a migration has hidden.
func (r Record) Write(ctx context.Context, c *client.Client, namespace string) error {
	_, err := c.Apply(ctx, client.Secrets.At(namespace, r.name), r.body, client.Write{Manager: ownerHelm, MetadataOnly: true})
	return err
}
