{{- define "lockstep.image" -}}
{{- $image := .Values.image }}
{{- required "image.repository is required: push the image from `make dist` to a registry, and name it here" $image.repository }}
{{- if not (or $image.tag $image.digest) }}{{ fail "image.tag or image.digest is required" }}{{ end }}
{{- with $image.tag }}:{{ . }}{{ end }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* It is empty unless the cluster assigns users and groups, and refuses a pod that names its own. */}}
{{- define "lockstep.openShift" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{/* It is empty if there is no hub. */}}
{{- define "lockstep.hubURL" -}}
{{- if .Values.connection.url }}{{ .Values.connection.url }}
{{- else if .Values.hub.enabled }}{{ empty .Values.hub.tls.secretName | ternary "http" "https" }}://lockstep-hub.{{ .Release.Namespace }}.svc:{{ .Values.hub.port }}
{{- end }}
{{- end }}

{{/*
The rest take (list $ PART), where PART is follower, hub, operator, worker or daemon. Names do not
follow the release's: the operator finds its Service, and seats their hub, by these.
*/}}
{{- define "lockstep.name" -}}
{{- $top := first . }}{{ $part := last . -}}
lockstep-{{ $part }}{{ if has $part (list "worker" "follower") }}-{{ required (print $part ".name is required") (get $top.Values $part).name }}{{ end }}
{{- end }}

{{- define "lockstep.selector" -}}
{app.kubernetes.io/name: lockstep-{{ last . }}, app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}}
{{- end }}

{{- define "lockstep.metadata" -}}
name: {{ include "lockstep.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{ include "lockstep.selector" . }}
{{- end }}

{{- define "lockstep.podMetadata" -}}
labels: {{ include "lockstep.selector" . }}
annotations: {{ toJson (get (first .).Values (last .)).podAnnotations }}
{{- end }}

{{- define "lockstep.pod" -}}
{{- $top := first . }}{{ $own := get $top.Values (last .) -}}
serviceAccountName: {{ include "lockstep.name" . }}
enableServiceLinks: false
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (default dict $own.nodeSelector) | toJson }}
{{- with $own.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with $own.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with $top.Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- if ne (last .) "daemon" }}
securityContext:
  runAsNonRoot: true
  {{- if not (include "lockstep.openShift" $top) }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  labelSelector: {matchLabels: {{ include "lockstep.selector" . }}}
{{- end }}
{{- end }}

{{- define "lockstep.container" -}}
{{- $top := first . }}{{ $own := get $top.Values (last .) -}}
name: {{ last . }}
image: {{ $own.image | default (include "lockstep.image" $top) | quote }}
imagePullPolicy: {{ $top.Values.image.pullPolicy }}
command: [lockstep]
resources: {{ toJson $own.resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{- if ne (last .) "daemon" }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
{{- end }}

{{/* The end of a container that may reach the hub, and its pod's volumes. Files, unlike variables, follow a Secret. */}}
{{- define "lockstep.connected" -}}
{{- $top := first . }}{{ $part := last . }}{{ $own := get $top.Values $part }}
{{- $url := include "lockstep.hubURL" $top }}{{ $ca := $top.Values.connection.ca }}
{{- if and $url (eq (empty $own.token.name) (empty $own.audience)) }}
{{- fail (printf "the %s needs one way to sign in at the hub: set %s.token.name or %s.audience" $part $part $part) }}
{{- end }}
  env:
  - {name: HOME, value: /tmp}
  {{- if $url }}
  - {name: LOCKSTEP_HUB, value: {{ quote $url }}}
  - {name: LOCKSTEP_TOKEN_FILE, value: /run/lockstep/token}
  {{- if $ca.name }}
  - {name: LOCKSTEP_HUB_CA, value: /run/lockstep/ca.crt}
  {{- end }}
  {{- end }}
  {{- if ($own.ageKey).name }}
  - {name: SOPS_AGE_KEY_FILE, value: /run/sops/keys.txt}
  {{- end }}
  {{- range $own.extraEnv }}
  - {{ toJson . }}
  {{- end }}
  volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if $url }}
  - {name: hub, mountPath: /run/lockstep, readOnly: true}
  {{- end }}
  {{- if ($own.ageKey).name }}
  - {name: sops, mountPath: /run/sops, readOnly: true}
  {{- end }}
volumes:
- {name: tmp, emptyDir: {}}
{{- if ($own.ageKey).name }}
- name: sops
  secret: {secretName: {{ quote $own.ageKey.name }}, items: [{key: {{ quote $own.ageKey.key }}, path: keys.txt}]}
{{- end }}
{{- if $url }}
{{ include "lockstep.hubVolume" . }}
{{- end }}
{{- end }}

{{- define "lockstep.hubVolume" -}}
{{- $own := get (first .).Values (last .) }}{{ $ca := (first .).Values.connection.ca -}}
- name: hub
  projected:
    sources:
    {{- if $own.audience }}
    - serviceAccountToken: {audience: {{ quote $own.audience }}, expirationSeconds: 3600, path: token}
    {{- else }}
    - secret: {name: {{ quote $own.token.name }}, items: [{key: {{ quote $own.token.key }}, path: token}]}
    {{- end }}
    {{- if $ca.name }}
    - secret: {name: {{ quote $ca.name }}, items: [{key: {{ quote $ca.key }}, path: ca.crt}]}
    {{- end }}
{{- end }}

{{- define "lockstep.disruptionBudget" -}}
{{- if gt (int (get (first .).Values (last .)).replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "lockstep.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ include "lockstep.selector" . }}}
{{- end }}
{{- end }}

{{/* This takes (list $ PART KIND ROLE NAMESPACE). A namespace of "" is the whole cluster. */}}
{{- define "lockstep.binding" -}}
{{- $top := first . }}{{ $role := index . 3 }}{{ $namespace := index . 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata: {name: {{ quote $role }}{{ with $namespace }}, namespace: {{ quote . }}{{ end }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ quote $role }}}
subjects: [{kind: ServiceAccount, name: {{ include "lockstep.name" (slice . 0 2) }}, namespace: {{ quote $top.Release.Namespace }}}]
{{- end }}
