# Alerts reach nobody until one of the two ways below is filled in and its "# " removed.
route:
  receiver: operator
  # One message for a whole valley that falls silent.
  group_by: [alertname]
  group_wait: 1m
  group_interval: 30m
  repeat_interval: 24h

receivers:
  - name: operator
    # email_configs:
    #   - to: operator@example.org
    #     from: listenpost@example.org
    #     smarthost: mail.example.org:587
    #     auth_username: listenpost@example.org
    #     auth_password: YOURS
    #     send_resolved: true
    # webhook_configs:
    #   - url: https://example.org/hook

inhibit_rules:
  # Without its broker or database, the server hears no device.
  - source_matchers: ['alertname = "ServerPartFailing"', 'part != "storage"']
    target_matchers: ['device != ""']
  # All else that is known of a silent device is old.
  - source_matchers: ['alertname = "DeviceSilent"']
    target_matchers: ['alertname != "DeviceSilent"']
    equal: [device]
