# For the jobs of scrape.yaml. `promtool test rules alerts_test.yaml` tests them.
groups:
- name: lockstep-hub
  rules:
  - alert: LockstepNoHub
    expr: absent(up{job="lockstep-hub"} == 1)
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: No hub answers, so at-most-once workloads stop. Run `lockstep doctor`, and check the scrape's token.
  - alert: LockstepHubDown
    expr: up{job="lockstep-hub"} == 0 and on (job) max by (job) (up{job="lockstep-hub"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The hub {{ $labels.instance }} does not answer, though another does. Read its log.
  - alert: LockstepHubRestarting
    expr: changes(process_start_time_seconds{job="lockstep-hub"}[30m]) > 3
    labels: {severity: warning}
    annotations:
      summary: The hub {{ $labels.instance }} keeps restarting. Read its log, and check its memory limit.
  - alert: LockstepHubErrors
    expr: |
      sum by (instance) (rate(lockstep_hub_requests_total{status=~"5.."}[5m]))
        / sum by (instance) (rate(lockstep_hub_requests_total[5m])) > 0.05
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The hub {{ $labels.instance }} fails over 5% of its requests. Check its database.
  - alert: LockstepTokensRefused
    expr: sum(rate(lockstep_hub_requests_total{status="401"}[5m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Something keeps showing an access token that does not work. Look for an expired one in `lockstep token list --all`.
  - alert: LockstepLeaseCommitsSlow
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(lockstep_lease_batch_seconds_bucket[5m]))) > 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The hub {{ $labels.instance }} takes over a second to commit renewals, so leases may lapse. Check its database's disk.
  - alert: LockstepLeaseLost
    # A series appears with its first count, which increase does not see.
    expr: |
      increase(lockstep_lease_changes_total{action="lease.expire"}[10m]) > 0
        or (lockstep_lease_changes_total{action="lease.expire"} unless lockstep_lease_changes_total{action="lease.expire"} offset 10m)
    labels: {severity: warning}
    annotations:
      summary: A holder has lost its lease without releasing it. See `lockstep audit --action lease.expire`.
  - alert: LockstepHubOutOfFiles
    expr: process_open_fds{job="lockstep-hub"} / process_max_fds{job="lockstep-hub"} > 0.8
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The hub {{ $labels.instance }} is near its limit of open files, and so of connections. Raise it, or add a hub.
  - alert: LockstepGrantsHeldBack
    expr: lockstep_lease_embargo_seconds{job="lockstep-hub"} > 0
    labels: {severity: warning}
    annotations:
      summary: The hub {{ $labels.instance }} grants no new lease for now, as its database was restored or has failed over.
- name: lockstep-operator
  rules:
  - alert: LockstepNoOperator
    expr: absent(lockstep_operator_leader == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No operator leads, so at-most-once workloads stop. Read the log of Deployment lockstep-operator.
  - alert: LockstepOperatorCutOff
    expr: lockstep_operator_hub_reachable == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The operator {{ $labels.instance }} does not reach the hub, so its at-most-once workloads stop. Read its log.
  - alert: LockstepOperatorTokenRefused
    expr: lockstep_operator_token_accepted == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The hub refuses the access token of the operator {{ $labels.instance }}. Put a new one in its Secret.
  - alert: LockstepOperatorTokenExpiring
    expr: lockstep_operator_token_expiry_timestamp_seconds{source="hub"} - time() < 14 * 86400
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The access token of the operator {{ $labels.instance }} ends within 14 days. Put a new one in its Secret.
  - alert: LockstepLeaseBlocked
    expr: lockstep_operator_leases{state=~"blocked|stopping|unconfirmed"} > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A BerthLease stays {{ $labels.state }}. See `kubectl get berthleases -A`.
  - alert: LockstepPodsUnguarded
    expr: lockstep_operator_leases_unguarded{reason!="OptedOut"} > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The condition Guarded of a BerthLease is false, with {{ $labels.reason }}. Its message says what to do.
  - alert: LockstepSeatsBlocked
    expr: lockstep_operator_seats{state="Blocked"} > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A seat is blocked. See `kubectl get agentseats -A`.
  - alert: LockstepMachineOperationFailed
    expr: delta(lockstep_operator_machine_operations{phase="Failed"}[30m]) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: An operation on machines has failed. See `kubectl get machineoperations`.
- name: lockstep-follower
  rules:
  - alert: LockstepNoFollower
    # One whose pods are all gone is remembered for a day.
    expr: |
      max by (follower) (max_over_time(up{job="lockstep-follower"}[1d]))
        unless on (follower) lockstep_follower_leader == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of {{ $labels.follower }} leads, so no commit is applied and no drift repaired. Read its log.
  - alert: LockstepRepositoryUnreadable
    expr: max by (follower) (lockstep_follower_repository_readable) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The follower {{ $labels.follower }} cannot read its branch. `lockstep status` says why.
  - alert: LockstepCommitFailed
    expr: max by (follower, state) (lockstep_follower_commit_state{state=~"refused|reverted"}) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The latest commit of {{ $labels.follower }} was {{ $labels.state }}. Push a fix, or run `lockstep retry`.
  - alert: LockstepRolloutHalted
    expr: max by (follower) (lockstep_follower_commit_state{state="halted"}) == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: A rollout of {{ $labels.follower }} has halted part of the way. See `lockstep status`, and resume or abort it.
  - alert: LockstepCommitStuck
    expr: max by (follower) (lockstep_follower_commit_state{commit="target", state="waiting"}) == 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: A commit of {{ $labels.follower }} has waited an hour for a cluster, a registry, a lock or a freeze. See `lockstep status`.
  - alert: LockstepApprovalOverdue
    expr: max by (follower) (lockstep_follower_commit_state{state="approval"}) == 1
    for: 1d
    labels: {severity: warning}
    annotations:
      summary: A commit of {{ $labels.follower }} has needed an approval for a day, and drift is not repaired meanwhile.
  - alert: LockstepDriftUnrepaired
    expr: sum by (follower) (lockstep_follower_drifted_objects{state=~"failed|fight"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The follower {{ $labels.follower }} cannot keep an object as it was committed. Its log names the cause, or the other writer.
  - alert: LockstepNotificationsLost
    expr: sum by (follower, to) (increase(lockstep_follower_notifications_total{outcome="dropped"}[30m])) > 0
    labels: {severity: warning}
    annotations:
      summary: The follower {{ $labels.follower }} has given up a notification to {{ $labels.to }}. Check that URL.
