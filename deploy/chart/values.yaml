# Each of follower, hub, operator, worker and daemon is off until you enable it.
# No value is a secret: each is named by a Secret in the release's namespace, and a key.

image:
  # Required: where you have pushed the image that `make dist` builds.
  repository: ""
  # One of these two is required.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# How the operator and the worker reach the hub.
connection:
  # By default this release's hub, if it has one. Commas separate several.
  url: ""
  # A private certificate authority, in PEM.
  ca: {name: "", key: ca.crt}

hub:
  enabled: false
  # Required. A new database takes it as its first admin token.
  adminToken: {name: "", key: token}
  # What encrypts secret data. Required on PostgreSQL; on SQLite the hub otherwise makes one on its volume.
  encryptionKey: {name: "", key: key}
  # A postgres:// URL. Without it the database is SQLite, on the volume below.
  postgres: {name: "", key: url}
  # More than one needs PostgreSQL.
  replicas: 1
  volume:
    size: 10Gi
    storageClass: ""
    # A claim of your own, in place of the chart's.
    existingClaim: ""
  tls:
    # A Secret of type kubernetes.io/tls. A renewal needs no restart.
    secretName: ""
    # Or plain HTTP, where a mesh or a proxy encrypts. Access tokens are otherwise in the clear.
    insecureHTTP: false
  # For the API and the console.
  port: 8470
  service: {type: ClusterIP, annotations: {}}
  ingress:
    enabled: false
    host: ""
    className: ""
    # Empty leaves the certificate to the controller.
    tlsSecretName: ""
    # Tell the controller here to speak HTTPS to a hub that has TLS, and not to buffer replies.
    annotations: {}
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
  # All parts have the keys from here on. An image of "" is the one above.
  image: ""
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# One for each cluster. Without a hub it runs only machines.
operator:
  enabled: false
  # Required: this cluster's name.
  cluster: ""
  replicas: 2
  # With a hub, one of these is required: an access token, or the audience of a trust
  # rule, for which the pod shows its ServiceAccount's token.
  token: {name: "", key: token}
  audience: ""
  # Install and upgrade the CRDs. An uninstall keeps them.
  crds: true
  # Guarded pods pull the image above, so image.pullSecrets are copied to their namespaces.
  copyPullSecrets: true
  machines:
    enabled: true
    # The Secrets that Machines and MachineBudgets name. The operator can read no others.
    secrets: []
  seats:
    # The namespaces that have an AgentOrganization. With none, the operator runs no seats.
    namespaces: []
  # For your own kinds that own pods, or are a lease's target:
  # - {apiGroups: [example.com], resources: [herds, herds/scale], verbs: [get, list, watch, patch]}
  extraRules: []
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}
  image: ""
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  enabled: false
  # Required. Its target has this name too.
  name: ""
  # One works, and the others stand by.
  replicas: 1
  # As for the operator.
  token: {name: "", key: token}
  audience: ""
  # A Secret with the age keys that decrypt this cluster's SOPS files.
  ageKey: {name: "", key: age.agekey}
  # Choose one. The namespaces must exist, and the first is for units that name none.
  namespaces: []
  clusterWide: false
  # What units and releases may hold there, beside Secrets, which every release needs.
  rules:
  - {apiGroups: [""], resources: [configmaps, services, serviceaccounts, persistentvolumeclaims, pods], verbs: &write [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: *write}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: *write}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *write}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *write}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: *write}
  - {apiGroups: [lockstep.dev], resources: [berthleases], verbs: *write}
  # Only for `unit import --all` and `--selector`.
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  # More of the same, so that you need not repeat those.
  extraRules: []
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 1Gi}}
  image: ""
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# `lockstep bootstrap` sets these. For several followers, install the chart once for each.
follower:
  enabled: false
  # Required. Its objects are named lockstep-follower-NAME.
  name: ""
  # Required: the repository, without credentials.
  url: ""
  # What the stack's file calls this cluster.
  context: in-cluster
  # Flags of `lockstep follow`, as text, such as {branch: main, interval: 30s}.
  flags: {}
  secretName: ""
  # Keys of that Secret, each for the flag of its name, such as [token-file, webhook-secret-file, kubeconfig].
  files: []
  # Keys of it that become environment variables, such as [SOPS_AGE_KEY].
  variables: []
  # For a stack with targets, one way to sign in at the hub of `connection`, as for the operator.
  token: {name: "", key: token}
  audience: ""
  # One leads, and the others stand by.
  replicas: 2
  # Choose one. It may do anything there. The namespaces must exist, and include that of the stack's ledger.
  # A stack of targets alone needs neither.
  namespaces: []
  clusterWide: false
  service: {type: ClusterIP, annotations: {}}
  # For /webhook alone.
  ingress: {enabled: false, host: "", className: "", tlsSecretName: "", annotations: {}}
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
  image: ""
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A privileged pod on every Linux node. It needs Kubernetes 1.32, and an operator.
daemon:
  enabled: false
  # The daemon's file. The host is at /host.
  config:
    root: /host
    register: true
    systemctl: [lockstep, daemon, chroot, /host, systemctl]
    services: [containerd.service, kubelet.service]
    # Reboot, within the budget, when a package upgrade asks for it. null turns that off.
    sentinelFile: /var/run/reboot-required
  # A limit could kill it in a repave.
  resources: {requests: {cpu: 5m, memory: 64Mi}}
  image: ""
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: [{operator: Exists}]
  affinity: {}
