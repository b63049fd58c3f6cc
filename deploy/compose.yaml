# airlint on a monitor interface of this host, with Prometheus and Grafana:
#   AIRLINT_INTERFACE=mon0 GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up -d
# The radio is in the host's network, so all three are, and each listens on loopback alone.
name: airlint

services:
  airlint:
    build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
    command: [run, -c, /etc/airlint/airlint.yaml, -i, "${AIRLINT_INTERFACE:-mon0}"]
    network_mode: host
    cap_drop: [ALL]
    cap_add: [NET_RAW]
    read_only: true
    tmpfs: [/tmp]
    volumes:
      - ../config/airlint.yaml:/etc/airlint/airlint.yaml:ro
      - airlint:/var/lib/airlint
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    network_mode: host
    cap_drop: [ALL]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the Grafana user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/airlint.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    network_mode: host
    cap_drop: [ALL]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  airlint:
  prometheus:
  grafana:
