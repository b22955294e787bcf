package chart

import (
	"context"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/lockstep-fleet/lockstep/internal/confine"
	"github.com/lockstep-fleet/lockstep/internal/releases/source/schema"
)

// confined keeps credentials, and the programs that store them, to the registries that a confined process trusts.
func (r Ref) confined(credential auth.CredentialFunc) auth.CredentialFunc {
	return func(ctx context.Context, host string) (auth.Credential, error) {
		if confine.Allows("registry", host, r.Username, r.Password, r.PlainHTTP, r.InsecureSkipTLSVerify, r.CAFile == "") {
			return credential(ctx, host)
		} else if r.Password != "" {
			return auth.EmptyCredential, confine.NoCredentials(host)
		}
		return auth.EmptyCredential, nil
	}
}

// skipsSchemas holds in a confined process too, if values are stand-ins, or Helm would read a file or a URL that a schema names.
func (t Target) skipsSchemas(c *helm.Chart) bool {
	isStandIn := func(secret string) bool { return strings.Contains(secret, confine.StandIn) }
	return t.SkipSchemaValidation || confine.Active() && (slices.ContainsFunc(t.Sensitive, isStandIn) || schema.NeedsOthers(c))
}
