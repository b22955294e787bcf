# For prometheus.yml. Scrape each hub by its own address, not through a load balancer.
# The token is from `lockstep token create prometheus --allow 'metrics.read@*'`.
rule_files: [alerts.yaml]
scrape_configs:
- job_name: lockstep-hub
  scheme: https
  authorization: {credentials_file: /etc/prometheus/lockstep-token}
  static_configs:
  - targets: ["hub.example.com:8470"]
# For a Prometheus in the operator's cluster, which may list the pods of its namespace.
- job_name: lockstep-operator
  kubernetes_sd_configs:
  - role: pod
    namespaces: {names: [lockstep-system]}
  relabel_configs:
  - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
    regex: lockstep-operator;metrics
    action: keep
# Likewise for followers. The alerts and the dashboard tell them apart by the label follower, which is the chart's release.
- job_name: lockstep-follower
  kubernetes_sd_configs:
  - role: pod
    namespaces: {names: [lockstep-system]}
  relabel_configs:
  - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
    regex: lockstep-follower;metrics
    action: keep
  - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance], target_label: follower}
