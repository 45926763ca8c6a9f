global:
  scrape_interval: 1m
  scrape_timeout: 30s
  evaluation_interval: 1m

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # The server also speaks for the devices, which Prometheus cannot reach.
  - job_name: listenpost
    authorization: {credentials_file: /run/secrets/metrics_token}
    static_configs: [{targets: ["server:8400"]}]
