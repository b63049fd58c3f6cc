global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  # The rule AirlintDown looks for this job name. In a fleet, list every scorer, and each sensor that has `metrics`.
  - job_name: airlint
    static_configs:
      - targets: ["127.0.0.1:9811"]
