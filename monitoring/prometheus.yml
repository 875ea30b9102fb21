global:
  scrape_interval: 2s
  evaluation_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: autofly
    authorization: {credentials_file: /keys/services/metrics.token}
    static_configs: [{targets: ["gateway:8800"]}]
