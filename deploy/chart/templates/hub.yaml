{{- if not (or .Values.follower.enabled .Values.hub.enabled .Values.operator.enabled .Values.worker.enabled .Values.daemon.enabled) }}
{{- fail "nothing is enabled: set follower.enabled, hub.enabled, operator.enabled, worker.enabled or daemon.enabled" }}
{{- end }}
{{- if .Values.hub.enabled }}
{{- $part := list . "hub" }}{{ $hub := .Values.hub }}{{ $tls := $hub.tls.secretName }}{{ $postgres := $hub.postgres.name }}
{{- if not $hub.adminToken.name }}
{{- fail "hub.adminToken.name is required, or the hub would make a token and write it to its log" }}
{{- else if eq (empty $tls) (not $hub.tls.insecureHTTP) }}
{{- fail "set one of hub.tls.secretName and hub.tls.insecureHTTP" }}
{{- else if and (not $postgres) (gt (int $hub.replicas) 1) }}
{{- fail "hub.replicas above 1 needs hub.postgres.name, as SQLite serves one hub" }}
{{- else if and $postgres (not $hub.encryptionKey.name) }}
{{- fail "hub.postgres needs hub.encryptionKey.name: a Secret with the output of `openssl rand -base64 32`" }}
{{- end }}
# The hub has no rights in the cluster.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $hub.replicas }}
  {{- if $postgres }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector: {matchLabels: {{ include "lockstep.selector" $part }}}
  template:
    metadata: {{- include "lockstep.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "lockstep.pod" $part | nindent 6 }}
      containers:
      - {{ include "lockstep.container" $part | indent 8 | trim }}
        args:
        - hub
        - --listen=:{{ $hub.port }}
        {{- if $tls }}
        - --tls-cert=/run/lockstep-tls/tls.crt
        - --tls-key=/run/lockstep-tls/tls.key
        {{- else }}
        - --insecure-http
        {{- end }}
        {{- if $postgres }}
        - --drain-delay=5s
        {{- end }}
        {{- range $hub.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: HOME, value: /tmp}
        - {name: LOCKSTEP_ADMIN_TOKEN, valueFrom: {secretKeyRef: {{ toJson $hub.adminToken }}}}
        {{- if $postgres }}
        - {name: LOCKSTEP_DB, valueFrom: {secretKeyRef: {{ toJson $hub.postgres }}}}
        {{- else }}
        - {name: LOCKSTEP_DB, value: /var/lib/lockstep-hub/hub.db}
        {{- end }}
        {{- if $hub.encryptionKey.name }}
        - {name: LOCKSTEP_KEY, valueFrom: {secretKeyRef: {{ toJson $hub.encryptionKey }}}}
        {{- end }}
        {{- range $hub.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports: [{name: hub, containerPort: {{ $hub.port }}}]
        {{- $scheme := empty $tls | ternary "HTTP" "HTTPS" }}
        # A migration may take minutes.
        startupProbe: {httpGet: {path: /healthz, port: hub, scheme: {{ $scheme }}}, periodSeconds: 1, failureThreshold: 600}
        readinessProbe: {httpGet: {path: /readyz, port: hub, scheme: {{ $scheme }}}, periodSeconds: 2, timeoutSeconds: 3}
        livenessProbe: {httpGet: {path: /healthz, port: hub, scheme: {{ $scheme }}}, timeoutSeconds: 5, failureThreshold: 6}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $tls }}
        - {name: tls, mountPath: /run/lockstep-tls, readOnly: true}
        {{- end }}
        {{- if not $postgres }}
        - {name: data, mountPath: /var/lib/lockstep-hub}
        {{- end }}
      volumes:
      - {name: tmp, emptyDir: {}}
      {{- if $tls }}
      - {name: tls, secret: {secretName: {{ quote $tls }}}}
      {{- end }}
      {{- if not $postgres }}
      - {name: data, persistentVolumeClaim: {claimName: {{ $hub.volume.existingClaim | default "lockstep-hub" | quote }}}}
      {{- end }}
{{- if not (or $postgres $hub.volume.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $hub.volume.size }}}}
  {{- with $hub.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
  annotations: {{ toJson $hub.service.annotations }}
spec:
  type: {{ $hub.service.type }}
  selector: {{ include "lockstep.selector" $part }}
  ports: [{name: {{ lower $scheme }}, appProtocol: {{ lower $scheme }}, port: {{ $hub.port }}, targetPort: hub}]
{{- include "lockstep.disruptionBudget" $part }}
{{- if $hub.ingress.enabled }}
{{- $host := required "hub.ingress.host is required" $hub.ingress.host | quote }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
  annotations: {{ toJson $hub.ingress.annotations }}
spec:
  {{- with $hub.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: [{{ $host }}]{{ with $hub.ingress.tlsSecretName }}, secretName: {{ quote . }}{{ end }}}]
  rules:
  - host: {{ $host }}
    http:
      paths: [{path: /, pathType: Prefix, backend: {service: {name: lockstep-hub, port: {number: {{ $hub.port }}}}}}]
{{- end }}
{{- end }}
