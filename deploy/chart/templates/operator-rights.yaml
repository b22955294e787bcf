{{- if .Values.operator.enabled }}
{{- $operator := .Values.operator }}{{ $hub := include "lockstep.hubURL" . }}
{{- $pullSecrets := ternary .Values.image.pullSecrets list $operator.copyPullSecrets }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "lockstep.metadata" (list . "operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lockstep-operator}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [lockstep.dev], resources: [berthleases], verbs: [get, list, watch]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- if or $hub $operator.machines.enabled }}
# A drain and a handoff wait for releases' locks.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
{{- end }}
{{- if $hub }}
# Leases.
- {apiGroups: [lockstep.dev], resources: [berthleases, berthleases/status], verbs: [update]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [lockstep-operator]
  verbs: [get, update]
# The guard's container keeps within a LimitRange, and its image may need a pull secret.
- {apiGroups: [""], resources: [limitranges], verbs: [list]}
{{- range $pullSecrets }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ print "lockstep-guard-" . | quote }}], verbs: [create, patch, delete]}
{{- end }}
# Their targets, and the owners of pods.
- apiGroups: [apps]
  resources: [deployments, deployments/scale, replicasets, replicasets/scale, statefulsets, statefulsets/scale]
  verbs: [get, list, watch, patch]
- {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [replicationcontrollers, replicationcontrollers/scale], verbs: [get, list, watch, patch]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch, patch]}
{{- end }}
{{- if $operator.machines.enabled }}
# Machines.
- {apiGroups: [lockstep.dev], resources: [machines, machinebudgets, machineconfigurations], verbs: [get, list, watch]}
- {apiGroups: [lockstep.dev], resources: [machineoperations], verbs: [get, list, watch, create, delete]}
- {apiGroups: [lockstep.dev], resources: [machines, machines/status, machineoperations/status], verbs: [update]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
{{- end }}
{{- if $operator.seats.namespaces }}
# Seats.
- {apiGroups: [lockstep.dev], resources: [agentorganizations], verbs: [get, list, watch]}
- {apiGroups: [lockstep.dev], resources: [agentseats], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [lockstep.dev], resources: [agentorganizations/status, agentseats/status], verbs: [update]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
{{- end }}
{{- range $operator.extraRules }}
- {{ toJson . }}
{{- end }}
{{- include "lockstep.binding" (list . "operator" "ClusterRole" "lockstep-operator" "") }}
---
# By name, as the hub's Secrets and the daemon's file are in this namespace too. RBAC cannot limit a create so.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "lockstep.metadata" (list . "operator") | nindent 2 }}
rules:
# Choosing a leader.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [lockstep-operator], verbs: [get, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- if $hub }}
# The webhooks' certificates, and a dry run that shows that the API server reaches them.
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [lockstep-operator], verbs: [get, update]}
- {apiGroups: [lockstep.dev], resources: [berthleases], verbs: [create]}
{{- with $pullSecrets }}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- end }}
{{- if $operator.machines.enabled }}
# The ledger of permits.
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [lockstep-permits], verbs: [get, update]}
{{- with $operator.machines.secrets }}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- end }}
{{- include "lockstep.binding" (list . "operator" "Role" "lockstep-operator" .Release.Namespace) }}
{{- with $operator.seats.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lockstep-seat-namespace}
rules:
- {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts], verbs: [get, create, patch, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [create, patch, delete]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, update, delete]}
{{- range . }}
{{- include "lockstep.binding" (list $ "operator" "ClusterRole" "lockstep-seat-namespace" .) }}
{{- end }}
{{- end }}
{{- end }}
