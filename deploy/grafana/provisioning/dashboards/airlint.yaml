apiVersion: 1
providers:
  - name: airlint
    type: file
    options: {path: /etc/grafana/dashboards}
