package flux

// These are the specs of Flux's resources, in all served versions. A field that is missing here is refused.

// unused is a field that has no effect once Flux is gone, or one that is only looked at for being there.
type unused = any

type reference struct{ APIVersion, Kind, Name, Namespace string }

type dependency struct{ Name, Namespace, ReadyExpr string }

type metadata struct{ Labels, Annotations map[string]string }

type patch struct {
	Patch  string            `json:"patch"`
	Target map[string]string `json:"target,omitempty"`
}

// edits are what a Kustomization and a post-renderer share.
type edits struct {
	Patches []patch
	Images  []map[string]any
	// These two are of the beta versions.
	PatchesStrategicMerge []any
	PatchesJSON6902       []struct {
		Patch  any
		Target map[string]string
	}
}

type healthExpression struct{ APIVersion, Kind, Current, InProgress, Failed string }

type ignoreRule struct {
	Paths  []string
	Target map[string]string
}

// reconciled is what a Kustomization and a HelmRelease share.
type reconciled struct {
	DependsOn                                    []dependency
	TargetNamespace, Timeout, ServiceAccountName string
	CommonMetadata                               metadata
	HealthCheckExprs                             []healthExpression
	Suspend                                      bool
	KubeConfig, Interval                         unused
}

type keysReference struct {
	Kind, Name, ValuesKey, TargetPath string
	Optional, Literal                 bool
}

type kustomizationSpec struct {
	reconciled
	edits
	SourceRef                    reference
	Path, NamePrefix, NameSuffix string
	Components, BuildMetadata    []string
	PostBuild                    struct {
		Substitute         map[string]string
		SubstituteFrom     []keysReference
		SubstituteStrategy string
	}
	HealthChecks                                []reference
	Ignore                                      []ignoreRule
	Prune, Force, Wait, IgnoreMissingComponents bool
	Decryption                                  struct {
		Provider                      string
		SecretRef, ServiceAccountName unused
	}

	RetryInterval, DeletionPolicy, Validation unused
}

type helmAction struct {
	Timeout, CRDs                                                      string
	SkipCRDs, DisableHooks, DisableWait, DisableSchemaValidation       bool
	Force, PreserveValues                                              bool
	CreateNamespace, Strategy, Remediation, Replace, CleanupOnFail     unused
	DisableTakeOwnership, DisableWaitForJobs, DisableOpenAPIValidation unused
	ServerSideApply, ChartNameChangeStrategy                           unused
}

type helmReleaseSpec struct {
	reconciled
	Chart *struct {
		Metadata unused
		Spec     chartSpec
	}
	ChartRef                                          *reference
	ReleaseName, StorageNamespace, PostRenderStrategy string
	MaxHistory                                        int
	Values                                            map[string]any
	ValuesFrom                                        []keysReference
	PostRenderers                                     []struct{ Kustomize edits }
	Install, Upgrade                                  helmAction
	Test                                              map[string]any
	DriftDetection                                    struct {
		Mode   string
		Ignore []ignoreRule
	}
	Rollback, Uninstall, PersistentClient, WaitStrategy unused
}

type chartSpec struct {
	Chart, Version, ReconcileStrategy, ValuesFile string
	SourceRef                                     reference
	ValuesFiles                                   []string
	IgnoreMissingValuesFiles                      bool
	Verify                                        *verification
	Interval, Suspend, AccessFrom                 unused
}

type verification struct {
	Provider, Mode                          string
	SecretRef                               reference
	MatchOIDCIdentity, TrustedRootSecretRef unused
}

// sourceSpec is that of a GitRepository, a HelmRepository and an OCIRepository.
type sourceSpec struct {
	URL, Type, Provider, Ignore, ServiceAccountName string
	Ref                                             struct{ Branch, Tag, SemVer, SemverFilter, Name, Commit, Digest string }
	SecretRef, CertSecretRef, ProxySecretRef        reference
	Verify                                          *verification
	LayerSelector                                   struct{ MediaType, Operation string }
	Include                                         []any
	Insecure, PassCredentials, RecurseSubmodules    bool
	Suspend                                         bool
	Interval, Timeout, AccessFrom                   unused
	SparseCheckout, GitImplementation               unused
}

type generatorSpec struct {
	Sources   []struct{ Alias, Kind, Name, Namespace string }
	Artifacts []struct {
		Name                     string
		Copy                     []copying
		Revision, OriginRevision unused
	}
	CommonMetadata unused
}

type copying struct {
	From, To, Strategy string
	Exclude            []string
}
