# Each alert is quiet at one time, and fires at another.
rule_files: [alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'up{job="lockstep-hub", instance="a"}', values: 1x10 0x30}
  promql_expr_test:
  - {eval_time: 5m, expr: 'count(ALERTS{alertname="LockstepNoHub", alertstate="firing"})'}
  - {eval_time: 15m, expr: 'count(ALERTS{alertname="LockstepNoHub", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'up{job="lockstep-hub", instance="a"}', values: 1x10 0x30}
  - {series: 'up{job="lockstep-hub", instance="b"}', values: 1x40}
  promql_expr_test:
  - {eval_time: 12m, expr: 'count(ALERTS{alertname="LockstepHubDown", alertstate="firing"})'}
  - {eval_time: 20m, expr: 'count(ALERTS{alertname="LockstepHubDown", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'process_start_time_seconds{job="lockstep-hub", instance="a"}', values: 1x10 2+1x30}
  promql_expr_test:
  - {eval_time: 12m, expr: 'count(ALERTS{alertname="LockstepHubRestarting", alertstate="firing"})'}
  - {eval_time: 20m, expr: 'count(ALERTS{alertname="LockstepHubRestarting", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_hub_requests_total{instance="a", status="200"}', values: 0+100x40}
  - {series: 'lockstep_hub_requests_total{instance="a", status="503"}', values: 0+1x10 30+20x30}
  promql_expr_test:
  - {eval_time: 10m, expr: 'count(ALERTS{alertname="LockstepHubErrors", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepHubErrors", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_hub_requests_total{instance="a", status="401"}', values: 0+1x20 50+30x30}
  promql_expr_test:
  - {eval_time: 20m, expr: 'count(ALERTS{alertname="LockstepTokensRefused", alertstate="firing"})'}
  - {eval_time: 45m, expr: 'count(ALERTS{alertname="LockstepTokensRefused", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_lease_batch_seconds_bucket{instance="a", le="1"}', values: 0+10x10 100x30}
  - {series: 'lockstep_lease_batch_seconds_bucket{instance="a", le="5"}', values: 0+10x40}
  - {series: 'lockstep_lease_batch_seconds_bucket{instance="a", le="+Inf"}', values: 0+10x40}
  promql_expr_test:
  - {eval_time: 10m, expr: 'count(ALERTS{alertname="LockstepLeaseCommitsSlow", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepLeaseCommitsSlow", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_lease_changes_total{instance="a", action="lease.expire"}', values: _x10 1x30}
  promql_expr_test:
  - {eval_time: 30m, expr: 'count(ALERTS{alertname="LockstepLeaseLost", alertstate="firing"})'}
  - {eval_time: 12m, expr: 'count(ALERTS{alertname="LockstepLeaseLost", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'process_max_fds{job="lockstep-hub", instance="a"}', values: 100x40}
  - {series: 'process_open_fds{job="lockstep-hub", instance="a"}', values: 10x10 90x30}
  promql_expr_test:
  - {eval_time: 10m, expr: 'count(ALERTS{alertname="LockstepHubOutOfFiles", alertstate="firing"})'}
  - {eval_time: 20m, expr: 'count(ALERTS{alertname="LockstepHubOutOfFiles", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_lease_embargo_seconds{job="lockstep-hub", instance="a"}', values: 0x10 600x30}
  promql_expr_test:
  - {eval_time: 5m, expr: 'count(ALERTS{alertname="LockstepGrantsHeldBack", alertstate="firing"})'}
  - {eval_time: 15m, expr: 'count(ALERTS{alertname="LockstepGrantsHeldBack", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_leader', values: 1x10 0x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepNoOperator", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepNoOperator", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_hub_reachable', values: 1x10 0x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepOperatorCutOff", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepOperatorCutOff", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_token_accepted', values: 1x10 0x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepOperatorTokenRefused", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepOperatorTokenRefused", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_token_expiry_timestamp_seconds{source="hub"}', values: 9000000x10 90000x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepOperatorTokenExpiring", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepOperatorTokenExpiring", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_leases{state="blocked"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepLeaseBlocked", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepLeaseBlocked", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_leases_unguarded{reason="PodUnguarded"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepPodsUnguarded", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepPodsUnguarded", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_seats{state="Blocked"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepSeatsBlocked", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepSeatsBlocked", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_operator_machine_operations{phase="Failed"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 9m, expr: 'count(ALERTS{alertname="LockstepMachineOperationFailed", alertstate="firing"})'}
  - {eval_time: 25m, expr: 'count(ALERTS{alertname="LockstepMachineOperationFailed", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'up{job="lockstep-follower", follower="a"}', values: 1x10 stale}
  - {series: 'lockstep_follower_leader{follower="a"}', values: 1x10 stale}
  - {series: 'up{job="lockstep-follower", follower="b"}', values: 1x40}
  - {series: 'lockstep_follower_leader{follower="b"}', values: 1x40}
  promql_expr_test:
  - {eval_time: 12m, expr: 'count(ALERTS{alertname="LockstepNoFollower", alertstate="firing"})'}
  - {eval_time: 30m, expr: 'count(ALERTS{alertname="LockstepNoFollower", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_repository_readable{follower="a", instance="1"}', values: 0x50}
  - {series: 'lockstep_follower_repository_readable{follower="a", instance="2"}', values: 1x20 0x30}
  promql_expr_test:
  - {eval_time: 30m, expr: 'count(ALERTS{alertname="LockstepRepositoryUnreadable", alertstate="firing"})'}
  - {eval_time: 40m, expr: 'count(ALERTS{alertname="LockstepRepositoryUnreadable", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_commit_state{follower="a", commit="head", state="reverted"}', values: 0x10 1x30}
  - {series: 'lockstep_follower_commit_state{follower="a", commit="target", state="reverted"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 20m, expr: 'count(ALERTS{alertname="LockstepCommitFailed", alertstate="firing"})'}
  - {eval_time: 30m, expr: 'count(ALERTS{alertname="LockstepCommitFailed", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_commit_state{follower="a", commit="target", state="halted"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 10m, expr: 'count(ALERTS{alertname="LockstepRolloutHalted", alertstate="firing"})'}
  - {eval_time: 15m, expr: 'count(ALERTS{alertname="LockstepRolloutHalted", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_commit_state{follower="a", commit="head", state="waiting"}', values: 1x150}
  - {series: 'lockstep_follower_commit_state{follower="a", commit="target", state="waiting"}', values: 0x70 1x80}
  promql_expr_test:
  - {eval_time: 100m, expr: 'count(ALERTS{alertname="LockstepCommitStuck", alertstate="firing"})'}
  - {eval_time: 140m, expr: 'count(ALERTS{alertname="LockstepCommitStuck", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_commit_state{follower="a", commit="target", state="approval"}', values: 1x1500}
  promql_expr_test:
  - {eval_time: 23h, expr: 'count(ALERTS{alertname="LockstepApprovalOverdue", alertstate="firing"})'}
  - {eval_time: 25h, expr: 'count(ALERTS{alertname="LockstepApprovalOverdue", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_drifted_objects{follower="a", state="reported"}', values: 1x50}
  - {series: 'lockstep_follower_drifted_objects{follower="a", state="fight"}', values: 0x20 1x30}
  promql_expr_test:
  - {eval_time: 30m, expr: 'count(ALERTS{alertname="LockstepDriftUnrepaired", alertstate="firing"})'}
  - {eval_time: 40m, expr: 'count(ALERTS{alertname="LockstepDriftUnrepaired", alertstate="firing"})', exp_samples: [{value: 1}]}
- interval: 1m
  input_series:
  - {series: 'lockstep_follower_notifications_total{follower="a", to="slack", outcome="dropped"}', values: 0x10 1x30}
  promql_expr_test:
  - {eval_time: 10m, expr: 'count(ALERTS{alertname="LockstepNotificationsLost", alertstate="firing"})'}
  - {eval_time: 15m, expr: 'count(ALERTS{alertname="LockstepNotificationsLost", alertstate="firing"})', exp_samples: [{value: 1}]}
