apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    # As in prometheus.yml. Grafana chooses the span of a rate by it.
    jsonData: {timeInterval: 1m}
