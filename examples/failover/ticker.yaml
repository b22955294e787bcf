# Apply this to several clusters, and it runs in exactly one of them.
apiVersion: v1
kind: Namespace
metadata:
  name: failover
  labels: {lockstep.dev/leases: enabled}
---
apiVersion: lockstep.dev/v1alpha1
kind: BerthLease
metadata: {name: ticker}
spec:
  leaseName: ticker
  holderIdentity: $(CLUSTER)
  ttlSeconds: 8
  heartbeatIntervalSeconds: 1
  semantics: at-most-once
  target: {apiVersion: apps/v1, kind: Deployment, name: ticker}
  acquireAction: {scale: {replicas: 1}}
  releaseAction: {scale: {replicas: 0}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ticker}
spec:
  selector: {matchLabels: {app: ticker}}
  template:
    metadata:
      labels: {app: ticker}
      # In the sandbox, this makes the command really run.
      annotations: {lockstep.dev/sandbox: run}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: ticker
        image: busybox:1.37
        command: [sh, -c, 'trap "exit 0" TERM; echo "working with token $LOCKSTEP_FENCING_TOKEN"; while :; do sleep 1 & wait; done']
