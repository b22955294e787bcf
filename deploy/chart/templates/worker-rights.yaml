{{- if .Values.worker.enabled }}
{{- $worker := .Values.worker }}{{ $role := printf "lockstep-worker:%s:%s" .Release.Namespace $worker.name }}
{{- if eq (empty $worker.namespaces) (not $worker.clusterWide) }}
{{- fail "say where the worker may deliver: set one of worker.namespaces and worker.clusterWide" }}
{{- else if and (has .Release.Namespace $worker.namespaces) (or .Values.follower.enabled .Values.hub.enabled .Values.operator.enabled .Values.daemon.enabled) }}
{{- fail (printf "worker.namespaces has %s, where a unit could take the rights of the chart's other parts" .Release.Namespace) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "lockstep.metadata" (list . "worker") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ quote $role }}}
rules:
# A release's record and lock.
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch, delete]}
# Why a pod does not start. Bound in a namespace, the last shows that one alone.
- {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/log, namespaces], verbs: [get]}
{{- if $worker.clusterWide }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, create, patch]}
{{- end }}
{{- range concat (default list $worker.rules) (default list $worker.extraRules) }}
- {{ toJson . }}
{{- end }}
{{- range $worker.namespaces | default (list "") }}
{{- include "lockstep.binding" (list $ "worker" "ClusterRole" $role .) }}
{{- end }}
{{- if gt (len $worker.namespaces) 1 }}
---
# It finds the releases to report by trying each namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ print $role ":namespaces" | quote }}}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [list]}
{{- include "lockstep.binding" (list . "worker" "ClusterRole" (print $role ":namespaces") "") }}
{{- end }}
{{- end }}
