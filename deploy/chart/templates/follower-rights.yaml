{{- if .Values.follower.enabled }}
{{- $follower := .Values.follower }}{{ $role := printf "lockstep-follower:%s:%s" .Release.Namespace $follower.name }}
{{- $delivers := or $follower.namespaces $follower.clusterWide }}
{{- if or (and $follower.namespaces $follower.clusterWide) (not (or $delivers $follower.token.name $follower.audience)) }}
{{- fail "say where the follower may deliver: set one of follower.namespaces and follower.clusterWide" }}
{{- else if and (has .Release.Namespace $follower.namespaces) (or .Values.hub.enabled .Values.operator.enabled .Values.worker.enabled .Values.daemon.enabled) }}
{{- fail (printf "follower.namespaces has %s, where a commit could take the rights of the chart's other parts" .Release.Namespace) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "lockstep.metadata" (list . "follower") | nindent 2 }}
{{- if $delivers }}
---
# A stack may hold anything, roles too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ quote $role }}}
rules:
- {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
{{- range $follower.namespaces | default (list "") }}
{{- include "lockstep.binding" (list $ "follower" "ClusterRole" $role .) }}
{{- end }}
{{- end }}
{{- end }}
