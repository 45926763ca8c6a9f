apiVersion: 1
providers:
  - name: Listenpost
    type: file
    options: {path: /dashboards}
