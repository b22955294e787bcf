package sops

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// listVariable has the keys that a file from another machine may name, with commas between them.
const listVariable = "LOCKSTEP_WORKER_SOPS_KEYS"

type listedOnlyKey struct{}

// ListedOnly is for files whose metadata a less trusted machine has chosen. Under the result, a key service
// is asked only for the keys that this machine lists, since asking sends credentials or runs a program.
func ListedOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, listedOnlyKey{}, true)
}

func checkListed(ctx context.Context, key Key) error {
	if ctx.Value(listedOnlyKey{}) == nil {
		return nil
	}
	// With a semicolon, one field could pass for several.
	if strings.Contains(key.ARN+key.Role+key.Profile, ";") {
		return ErrDamaged
	}
	for listed := range strings.SplitSeq(os.Getenv(listVariable), ",") {
		if strings.TrimSpace(listed) == key.listedAs() {
			return nil
		}
	}
	return fmt.Errorf("the worker may not use this key; to allow it, add %.400q to the worker's %s", key.listedAs(), listVariable)
}

// listedAs has all the fields that choose a server or a credential, after the kind as the metadata spells it.
func (k Key) listedAs() string {
	name := [...]string{Age: "age", PGP: "pgp", Vault: "hc_vault", AWS: "kms", GCP: "gcp_kms", Azure: "azure_kv", Huawei: "hckms"}[k.Kind] +
		":" + k.name()
	if k.Kind == AWS && k.Role != "" {
		name += ";role=" + k.Role
	}
	if k.Kind == AWS && k.Profile != "" {
		name += ";profile=" + k.Profile
	}
	return name
}
