{{- if .Values.follower.enabled }}
{{- $part := list . "follower" }}{{ $follower := .Values.follower }}
{{- $signsIn := or $follower.token.name $follower.audience }}{{ $hub := include "lockstep.hubURL" . }}{{ $ca := .Values.connection.ca }}
{{- if and $signsIn (not $hub) }}
{{- fail "follower.token and follower.audience are for a hub: set connection.url" }}
{{- else if and $follower.token.name $follower.audience }}
{{- fail "the follower needs one way to sign in at the hub: set follower.token.name or follower.audience" }}
{{- else if and (or $follower.files $follower.variables) (not $follower.secretName) }}
{{- fail "follower.files and follower.variables are keys of a Secret: set follower.secretName" }}
{{- else if regexMatch "^(https?://[^/]*|[a-z]+://[^/]*:[^/]*)@" $follower.url }}
{{- fail "follower.url has credentials, which the pod would show: put them in follower.secretName" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
spec:
  replicas: {{ $follower.replicas }}
  # It may be upgrading itself, so an old replica stays to revert until a new one is ready.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {{ include "lockstep.selector" $part }}}
  template:
    metadata: {{- include "lockstep.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "lockstep.pod" $part | nindent 6 }}
      containers:
      - {{ include "lockstep.container" $part | indent 8 | trim }}
        args:
        - follow
        - {{ required "follower.url is required: it is the repository's" $follower.url | quote }}
        - {{ print "--in-cluster-context=" $follower.context | quote }}
        - --listen=:8471
        - --metrics-listen=:9464
        {{- range $flag, $value := $follower.flags }}
        {{- range kindIs "slice" $value | ternary $value (list $value) }}
        - {{ print "--" $flag "=" . | quote }}
        {{- end }}
        {{- end }}
        {{- range $follower.files }}
        - --{{ . }}=/run/lockstep/{{ . }}
        {{- end }}
        {{- range $follower.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: HOME, value: /tmp}
        - {name: TMPDIR, value: /tmp}
        - {name: XDG_CACHE_HOME, value: /var/cache/lockstep}
        - {name: LOCKSTEP_SERVICE_ACCOUNT_DIR, value: /var/run/secrets/kubernetes.io/serviceaccount}
        {{- if $signsIn }}
        - {name: LOCKSTEP_HUB, value: {{ quote $hub }}}
        - {name: LOCKSTEP_TOKEN_FILE, value: /run/lockstep-hub/token}
        {{- if $ca.name }}
        - {name: LOCKSTEP_HUB_CA, value: /run/lockstep-hub/ca.crt}
        {{- end }}
        {{- end }}
        {{- range $follower.variables }}
        - {name: {{ quote . }}, valueFrom: {secretKeyRef: {name: {{ quote $follower.secretName }}, key: {{ quote . }}}}}
        {{- end }}
        {{- range $follower.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports: [{name: http, containerPort: 8471}, {name: metrics, containerPort: 9464}]
        startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, failureThreshold: 120}
        readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, timeoutSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: cache, mountPath: /var/cache/lockstep}
        {{- if $follower.files }}
        - {name: credentials, mountPath: /run/lockstep, readOnly: true}
        {{- end }}
        {{- if $signsIn }}
        - {name: hub, mountPath: /run/lockstep-hub, readOnly: true}
        {{- end }}
      volumes:
      {{- if $signsIn }}
      {{- include "lockstep.hubVolume" $part | nindent 6 }}
      {{- end }}
      - {name: tmp, emptyDir: {}}
      - {name: cache, emptyDir: {}}
      {{- if $follower.files }}
      - name: credentials
        secret:
          secretName: {{ quote $follower.secretName }}
          defaultMode: 288 # 0440, for the pod's group
          items:
          {{- range $follower.files }}
          - {key: {{ quote . }}, path: {{ quote . }}}
          {{- end }}
      {{- end }}
---
# For a forge's webhooks. Metrics are scraped from each pod.
apiVersion: v1
kind: Service
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
  annotations: {{ toJson $follower.service.annotations }}
spec:
  type: {{ $follower.service.type }}
  selector: {{ include "lockstep.selector" $part }}
  ports: [{name: http, appProtocol: http, port: 80, targetPort: http}]
{{- include "lockstep.disruptionBudget" $part }}
{{- if $follower.ingress.enabled }}
{{- $ingress := $follower.ingress }}{{ $host := required "follower.ingress.host is required" $ingress.host | quote }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "lockstep.metadata" $part | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: [{{ $host }}]{{ with $ingress.tlsSecretName }}, secretName: {{ quote . }}{{ end }}}]
  rules:
  - host: {{ $host }}
    http:
      paths: [{path: /webhook, pathType: Exact, backend: {service: {name: {{ include "lockstep.name" $part }}, port: {name: http}}}}]
{{- end }}
{{- end }}
