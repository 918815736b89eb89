global:
  scrape_interval: 5s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: lockstep
    metrics_path: /metrics
    static_configs:
      - targets: ["worker:8083"]
