package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// manifest has four objects. NAME and TAG are replaced.
const manifest = `apiVersion: v1
kind: ServiceAccount
metadata:
  name: NAME
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
spec:
  selector:
    app: NAME
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  replicas: 1
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      serviceAccountName: NAME
      containers:
      - name: app
        image: example.com/app:TAG
        ports:
        - containerPort: 8080
        envFrom:
        - configMapRef:
            name: NAME
`

func (r *rig) create(count int, target string) error {
	return r.each(count, 2, func(i int) error {
		name := fmt.Sprint("app-", i)
		return r.ask("POST /spaces/bench/units", object{"name": name, "target": target,
			"data": strings.NewReplacer("NAME", name, "TAG", fmt.Sprint("v", i%100)).Replace(manifest)})
	})
}

// edit gives the median of three runs of each command.
func (r *rig) edit() (err error) {
	if err := r.create(r.stored, ""); err != nil {
		return err
	}
	var queries, edits [3]time.Duration
	for i := 0; err == nil && i < len(queries); i++ {
		queries[i], err = r.timed("bench/", (r.stored+99)/100, r.lockstep, "unit", "list", "--where", "image = 'example.com/app:v0'")
	}
	for i := 0; err == nil && i < len(edits); i++ {
		edits[i], err = r.timed("is at revision", r.stored, r.lockstep, "function", "run", "set-image", "app", fmt.Sprint("example.com/app:next", i), "--space", "bench")
	}
	slices.Sort(queries[:])
	slices.Sort(edits[:])
	r.note(fmt.Sprintf("Content query on %d units", r.stored), seconds(queries[1]), "under 1 s")
	r.note(fmt.Sprintf("`set-image` on %d units", r.stored), seconds(edits[1]), "under 10 s")
	return err
}
