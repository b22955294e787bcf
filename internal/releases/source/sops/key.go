package sops

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// A Kind is a kind of master key. They are tried in this order, so the local ones first.
type Kind int

// The kinds that SOPS writes.
const (
	Age Kind = iota
	PGP
	Vault
	AWS
	GCP
	Azure
	Huawei
)

func (k Kind) String() string {
	return [...]string{"age", "PGP", "Vault", "AWS KMS", "GCP KMS", "Azure Key Vault", "HuaweiCloud KMS"}[k]
}

// A Key is a file's entry for one master key. The MAC does not cover it, so whoever could change the file chose every field.
type Key struct {
	Kind Kind `yaml:"-"`
	// Wrapped is the data key, or a group's share of it, as the master key encrypted it.
	Wrapped string `yaml:"enc"`

	Recipient   string `yaml:"recipient"`   // age
	Fingerprint string `yaml:"fp"`          // PGP
	ResourceID  string `yaml:"resource_id"` // GCP
	KeyID       string `yaml:"key_id"`      // Huawei

	// Vault
	VaultAddress string `yaml:"vault_address"`
	EnginePath   string `yaml:"engine_path"`
	KeyName      string `yaml:"key_name"`

	// AWS
	ARN     string            `yaml:"arn"`
	Role    string            `yaml:"role"`
	Profile string            `yaml:"aws_profile"`
	Context map[string]string `yaml:"context"`

	// Azure
	VaultURL string `yaml:"vault_url"`
	Name     string `yaml:"name"`
	Version  string `yaml:"version"`
}

// String names the key as the flags of sops do.
func (k Key) String() string { return fmt.Sprintf("%s key %.300q", k.Kind, k.name()) }

func (k Key) name() string {
	return [...]string{
		Age: k.Recipient, PGP: k.Fingerprint, AWS: k.ARN, GCP: k.ResourceID, Huawei: k.KeyID,
		Vault: k.VaultAddress + "/v1/" + k.EnginePath + "/keys/" + k.KeyName,
		Azure: k.VaultURL + "/keys/" + k.Name + "/" + k.Version,
	}[k.Kind]
}

// A listedKey is a key, and its place in a file.
type listedKey struct {
	Key
	group, line int
}

func (k *listedKey) UnmarshalYAML(n *yaml.Node) error {
	k.line = n.Line
	return n.Decode(&k.Key)
}

// A keyGroup lists keys that all wrap the same thing.
type keyGroup struct {
	Age    []listedKey `yaml:"age"`
	PGP    []listedKey `yaml:"pgp"`
	Vault  []listedKey `yaml:"hc_vault"`
	AWS    []listedKey `yaml:"kms"`
	GCP    []listedKey `yaml:"gcp_kms"`
	Azure  []listedKey `yaml:"azure_kv"`
	Huawei []listedKey `yaml:"hckms"`
}

func (g keyGroup) list(group int) (all []listedKey) {
	for kind, keys := range [][]listedKey{Age: g.Age, PGP: g.PGP, Vault: g.Vault, AWS: g.AWS, GCP: g.GCP, Azure: g.Azure, Huawei: g.Huawei} {
		for _, key := range keys {
			key.Kind, key.group = Kind(kind), group
			all = append(all, key)
		}
	}
	return all
}
