package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/lockstep-fleet/lockstep/internal/k8s/client"
	"github.com/lockstep-fleet/lockstep/internal/k8s/object"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/kinds"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/marks"
	"github.com/lockstep-fleet/lockstep/internal/releases/kube/record"
	"github.com/lockstep-fleet/lockstep/internal/remedy"
	"github.com/lockstep-fleet/lockstep/release"
)

// Seal is the encrypted part of a saved plan.
type Seal struct {
	Key  KeyObject `json:"key"`
	Salt []byte    `json:"salt"`
	// Data is gzipped JSON under AES-256-GCM. The rest of the plan is its additional data.
	Data []byte `json:"data"`
}

// sealed is what a seal holds. The basis is there because its hashes would let a short secret be guessed.
type sealed struct {
	Input record.Input      `json:"input"`
	Basis map[string]string `json:"basis"`
	// TakenAlong is what the plan has shown to go with a Namespace or a CRD.
	TakenAlong []release.OwnerRef `json:"takenAlong,omitempty"`
}

func planCipher(secret string, salt []byte) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), salt, "lockstep saved plan", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// header is what a seal vouches for beside its content.
func (p *SavedPlan) header() []byte {
	flags := []bool{p.Adopt, p.PruneFirst, p.CreateNamespace, p.AllowEmpty, p.NoHooks}
	if p.Removes {
		flags = append(flags, true)
	}
	return fmt.Appendf(nil, "%q %q %q %d %t%s", p.Release, p.Namespace, p.Cluster, p.Revision, flags, p.NamespaceMetadata)
}

// seal encrypts the plan's input and basis, and leaves only the description readable.
func (r *Release) seal(ctx context.Context, plan *Plan, p *SavedPlan) error {
	key, secret, err := r.chooseKey(ctx, plan)
	if err != nil {
		return err
	}
	salt := []byte(rand.Text())
	aead, err := planCipher(secret, salt)
	if err != nil {
		return err
	}
	plain, err := zipped(sealed{p.Input, p.Basis, plan.planner.TakenAlong()})
	if err != nil {
		return err
	}
	p.Seal = &Seal{Key: key, Salt: salt, Data: aead.Seal(nil, nil, plain, p.header())}
	p.Input, p.Basis = record.Input{Description: p.Input.Description}, nil
	return nil
}

var errDamagedSeal = errors.New("the plan cannot be decrypted, because the file is damaged; plan again")

// unseal returns the plan's input and basis. Those of format 1 are not encrypted.
func (r *Release) unseal(ctx context.Context, p *SavedPlan) (content sealed, _ error) {
	if p.Seal == nil {
		return sealed{Input: p.Input, Basis: p.Basis}, nil
	}
	secret, err := r.secretOf(ctx, p.Seal.Key)
	if err != nil && p.Seal.Key == usersKey {
		return content, r.Wording.Errorf("read %s, which gives the plan's key: %w", remedy.PlanKey, err)
	} else if err != nil {
		return content, fmt.Errorf("read %s, which gives the plan's key: %w", p.Seal.Key, err)
	}
	aead, err := planCipher(secret, p.Seal.Salt)
	if err != nil {
		return content, err
	}
	plain, err := aead.Open(nil, nil, p.Seal.Data, p.header())
	if err != nil && p.Seal.Key == usersKey {
		return content, r.Wording.Errorf("the plan was encrypted under a key that is not here, or the file was changed; "+
			"%s to the key that %s had, or plan again", remedy.SetPlanKey, remedy.Planning)
	} else if err != nil {
		return content, fmt.Errorf("%w, so plan again: the file was changed, or %s, which gives its key, has been deleted",
			release.ErrStale, p.Seal.Key)
	}
	if unzip(bytes.NewReader(plain), &content) != nil {
		return content, errDamagedSeal
	}
	return content, nil
}

func zipped(value any) ([]byte, error) {
	var file bytes.Buffer
	zip := gzip.NewWriter(&file)
	err := errors.Join(json.NewEncoder(zip).Encode(value), zip.Close())
	return file.Bytes(), err
}

func unzip(file io.Reader, into any) error {
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(plain, maxPlanSize))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// A saved plan's key comes, where it can, from the UID of a Secret: 122 random bits that
// never change, and that only who may read Secrets learns. So nobody has to keep it.

// KeyObject names the object whose UID gives a plan's key.
type KeyObject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (k KeyObject) String() string {
	return release.OwnerRef{Kind: k.Kind, Namespace: k.Namespace, Name: k.Name}.String()
}

// UserKey is a key that the user keeps.
type UserKey interface {
	// Preferred reports a key that is to be used sooner than create a Secret.
	Preferred() bool
	// Read returns "" if the user has none.
	Read() (string, error)
	// Make returns the key, which it makes if there is none, and where that is kept.
	Make() (place, key string, err error)
}

// usersKey stands for [Options.UserKey].
var usersKey = KeyObject{Kind: "User"}

var keyResources = map[string]client.Resource{
	"Secret": client.Secrets, kinds.Namespace: client.Namespaces,
	"ServiceAccount": {Version: "v1", Kind: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true},
}

// secretOf returns what a key is derived from, or "" if that is absent.
func (r *Release) secretOf(ctx context.Context, k KeyObject) (string, error) {
	if k == usersKey && r.UserKey == nil {
		return "", nil
	} else if k == usersKey {
		return r.UserKey.Read()
	}
	resource, known := keyResources[k.Kind]
	if !known {
		return "", errDamagedSeal
	}
	raw, err := r.client.Get(ctx, resource.At(k.Namespace, k.Name))
	return object.Get[string](object.Decoded(raw), "metadata", "uid"), err
}

// chooseKey takes the first that there is, and makes one only if there is none.
func (r *Release) chooseKey(ctx context.Context, plan *Plan) (_ KeyObject, secret string, _ error) {
	namespace := r.owner.Namespace
	own := KeyObject{"Secret", namespace, "lockstep-plan." + r.owner.Release}
	candidates := []KeyObject{{"Secret", namespace, "lockstep-head." + r.owner.Release}}
	if !r.record.Exists() {
		oldest, err := r.oldestSecret(ctx)
		if err != nil {
			return KeyObject{}, "", err
		}
		candidates = append(oldest, own)
	}
	if plan.planner.Input.Redactor().Empty() {
		// A viewer will see all of it in the cluster. The UID of kube-system will not do: it is the cluster's name in the file.
		candidates = append(candidates, KeyObject{"ServiceAccount", namespace, "default"},
			KeyObject{"ServiceAccount", "default", "default"}, KeyObject{kinds.Namespace, "", "default"})
	}
	if r.UserKey != nil && r.UserKey.Preferred() {
		candidates = append(candidates, usersKey)
	}
	for _, k := range candidates {
		if secret, err := r.secretOf(ctx, k); secret != "" || err != nil && !client.IsForbidden(err) {
			return k, secret, err
		}
	}
	body := object.Map{"apiVersion": "v1", "kind": own.Kind, "metadata": object.Map{"name": own.Name}}
	raw, err := r.client.Create(ctx, client.Secrets.At(namespace, ""), object.Encode(body), client.Write{Manager: marks.FieldManager})
	switch {
	case err == nil:
		return own, object.Get[string](object.Decoded(raw), "metadata", "uid"), nil
	case !client.IsForbidden(err) && client.Code(err) != http.StatusNotFound:
		return own, "", fmt.Errorf("create %s, for the plan's key: %w", own, err)
	}
	why := "namespace " + namespace + " has no Secret to give the plan a key, and none can be created"
	if r.UserKey == nil {
		return own, "", errors.New(why)
	}
	path, secret, err := r.UserKey.Make()
	if err != nil {
		return usersKey, "", r.Wording.Errorf("%s; %s to the output of `openssl rand -hex 32`, here and for %s: %w",
			why, remedy.SetPlanKey, remedy.ApplyingPlan, err)
	}
	plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s, so its key is in %s; to apply it as another user or elsewhere, %s to that key",
		why, path, r.Wording.Phrase(r.record.Remedy(remedy.SetPlanKey))))
	return usersKey, secret, nil
}

// oldestSecret returns the one in the release's namespace that is likeliest to stay, if there is any.
func (r *Release) oldestSecret(ctx context.Context) ([]KeyObject, error) {
	items, _, err := r.client.List(ctx, client.Query{Resource: client.Secrets, Namespace: r.owner.Namespace, MetadataOnly: true,
		Labels: "owner notin (helm,helm-migrated),lockstep.dev/state!=chunk"})
	if client.IsForbidden(err) {
		return nil, nil
	} else if err != nil || len(items) == 0 {
		return nil, err
	}
	field := func(raw []byte, name string) string { return object.Get[string](object.Decoded(raw), "metadata", name) }
	oldest := slices.MinFunc(items, func(a, b []byte) int {
		return cmp.Compare(field(a, "creationTimestamp"), field(b, "creationTimestamp"))
	})
	return []KeyObject{{"Secret", r.owner.Namespace, field(oldest, "name")}}, nil
}
