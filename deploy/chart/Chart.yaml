apiVersion: v2
name: lockstep
description: Lockstep's follower, hub, operator, worker and daemon
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
