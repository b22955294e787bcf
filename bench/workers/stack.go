package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
)

const objects = `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {version: "{{ .Values.version }}", site: "{{ .Values.site }}"}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {token: "token-of-{{ .Release.Name }}-{{ .Values.version }}"}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec: {selector: {app: {{ .Release.Name }}}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers: [{name: app, image: "app:{{ .Values.version }}", readinessProbe: {tcpSocket: {port: 80}}}]
`

func workerName(i int) string  { return fmt.Sprintf("edge-%04d", i) }
func releaseName(i int) string { return fmt.Sprintf("release-%02d", i) }

// writeStack gives each cluster a value of its own, so that no two share a rendering.
func writeStack(dir string, o options, version int) error {
	var stack strings.Builder
	stack.WriteString("name: platform\nwaves: [{name: canary, selector: tier=canary}, {name: main, selector: tier=main, lag: 1%}]\n")
	stack.WriteString("clusters:\n")
	for i := range o.workers {
		tier := "main"
		if i < max(1, o.workers/100) {
			tier = "canary"
		}
		fmt.Fprintf(&stack, "  - {target: %s, labels: {tier: %s}, vars: {site: site-%d}}\n", workerName(i), tier, i)
	}
	stack.WriteString("releases:\n")
	charts := fstest.MapFS{}
	for i := range o.releases {
		name, needs := releaseName(i), releaseName(0)
		if i == 0 {
			needs = ""
		}
		fmt.Fprintf(&stack, "  - {name: %s, namespace: %[1]s, source: ./charts/%[1]s, needs: [%s], values: [{version: %d, site: %q}]}\n",
			name, needs, version, "${vars.site}")
		charts[name+"/Chart.yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: 1.0.0\n", name)}
		charts[name+"/templates/objects.yaml"] = &fstest.MapFile{Data: []byte(objects)}
	}
	folder := filepath.Join(dir, "charts")
	return errors.Join(os.RemoveAll(folder), os.CopyFS(folder, charts),
		os.WriteFile(filepath.Join(dir, "lockstep.yaml"), []byte(stack.String()), 0o600))
}
