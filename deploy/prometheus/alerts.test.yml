# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: "DeviceSilent: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_silent{device="ridge"}', values: 0 1x5}
      - {series: 'listenpost_device_silent{device="marsh"}', values: 0 1x2 0x2}
    alert_rule_test:
      - {alertname: DeviceSilent, eval_time: 15m, exp_alerts: []}
      - alertname: DeviceSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, device: ridge}
            exp_annotations:
              summary: ridge is silent
              action: Check its power and link, then run `listenpost edge check` on it. If it has power, it is still listening and will catch up.

  - name: "MicrophoneDead: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_microphone_dead{device="ridge"}', values: 0 1x5}
      - {series: 'listenpost_device_microphone_dead{device="marsh"}', values: 0 1x2 0x2}
    alert_rule_test:
      - {alertname: MicrophoneDead, eval_time: 15m, exp_alerts: []}
      - alertname: MicrophoneDead
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, device: ridge}
            exp_annotations:
              summary: The microphone of ridge is dead
              action: Check its cable and gain, and look for water. Until then the site is not being heard.

  - name: "DeviceBacklog: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_backlog{device="ridge"}', values: 0 1x26}
      - {series: 'listenpost_device_backlog{device="marsh"}', values: 0 1x23 0x2}
    alert_rule_test:
      - {alertname: DeviceBacklog, eval_time: 2h, exp_alerts: []}
      - alertname: DeviceBacklog
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, device: ridge}
            exp_annotations:
              summary: ridge is falling behind
              action: The Devices page says whether recordings or messages wait. Shorten its schedule for the first; mend its link or raise its cap for the second.

  - name: "DeviceDiskLow: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_disk_low{device="ridge"}', values: 0 1x8}
      - {series: 'listenpost_device_disk_low{device="marsh"}', values: 0 1x5 0x2}
    alert_rule_test:
      - {alertname: DeviceDiskLow, eval_time: 30m, exp_alerts: []}
      - alertname: DeviceDiskLow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, device: ridge}
            exp_annotations:
              summary: The disk of ridge is nearly full
              action: Move recordings off it, or fit a larger card. It gives up clips before it gives up detections.

  - name: "DeviceClockWrong: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_clock_wrong{device="ridge"}', values: 0 1x14}
      - {series: 'listenpost_device_clock_wrong{device="marsh"}', values: 0 1x11 0x2}
    alert_rule_test:
      - {alertname: DeviceClockWrong, eval_time: 1h, exp_alerts: []}
      - alertname: DeviceClockWrong
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, device: ridge}
            exp_annotations:
              summary: The clock of ridge is wrong
              action: Turn on NTP, or fit a clock with a battery. If every device says so, set the server's clock.

  - name: "DeviceCloned: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_cloned{device="ridge"}', values: 0 1x3}
      - {series: 'listenpost_device_cloned{device="marsh"}', values: 0 1 0x2}
    alert_rule_test:
      - {alertname: DeviceCloned, eval_time: 5m, exp_alerts: []}
      - alertname: DeviceCloned
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, device: ridge}
            exp_annotations:
              summary: Two machines act as ridge
              action: A card was copied after it had joined. Revoke the device, and give each machine its own join string.

  - name: "ScoresDrifting: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_drift_flags{device="ridge"}', values: 0 1x14}
      - {series: 'listenpost_device_drift_flags{device="marsh"}', values: 0 1x11 0x2}
    alert_rule_test:
      - {alertname: ScoresDrifting, eval_time: 1h, exp_alerts: []}
      - alertname: ScoresDrifting
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, device: ridge}
            exp_annotations:
              summary: Scores have shifted at ridge
              action: Listen to the flag's clips under Evidence, Drift. Close it if the animals changed; retrain if a new sound fools the detector.

  - name: "ReleaseStuck: ridge stays so, and marsh recovers in time"
    interval: 5m
    input_series:
      - {series: 'listenpost_device_release_stuck{device="ridge"}', values: 0 1x14}
      - {series: 'listenpost_device_release_stuck{device="marsh"}', values: 0 1x11 0x2}
    alert_rule_test:
      - {alertname: ReleaseStuck, eval_time: 1h, exp_alerts: []}
      - alertname: ReleaseStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, device: ridge}
            exp_annotations:
              summary: ridge has not taken its release
              action: The Devices page gives its reason. Upgrade its agent, raise its cap, or take the release back.

  - name: "ReleaseHeld: after half a day"
    interval: 5m
    input_series:
      - {series: 'listenpost_held_releases', values: 0 1x150}
    alert_rule_test:
      - {alertname: ReleaseHeld, eval_time: 12h, exp_alerts: []}
      - alertname: ReleaseHeld
        eval_time: 725m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A staged release waits for a decision
              action: Read its comparison on the Devices page, then send it to the rest or take it back.

  - name: "ServerDown: not for a restart, nor for another job"
    interval: 5m
    input_series:
      - {series: 'up{job="listenpost"}', values: 1 0 0}
      - {series: 'up{job="other"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: ServerDown, eval_time: 5m, exp_alerts: []}
      - alertname: ServerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: listenpost}
            exp_annotations:
              summary: Prometheus cannot read the server's metrics
              action: Read the server's log. Devices keep what they find until it is back.

  - name: "ServerPartFailing: not for a part that is soon back"
    interval: 5m
    input_series:
      - {series: 'listenpost_ready{part="database"}', values: 1 0 0}
      - {series: 'listenpost_ready{part="broker"}', values: 1 0 1}
    alert_rule_test:
      - {alertname: ServerPartFailing, eval_time: 5m, exp_alerts: []}
      - alertname: ServerPartFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, part: database}
            exp_annotations:
              summary: The server cannot use its database
              action: The server's log gives the cause. Start that part again, or mend its setting. Devices keep what they find meanwhile.

  - name: "ServerDiskLow: filling or full, but not steady"
    interval: 5m
    input_series:
      - {series: 'listenpost_disk_free_bytes{instance="filling"}', values: 20000000000-20000000x30}
      - {series: 'listenpost_disk_size_bytes{instance="filling"}', values: 100000000000x30}
      - {series: 'listenpost_disk_free_bytes{instance="full"}', values: 1000000000x30}
      - {series: 'listenpost_disk_size_bytes{instance="full"}', values: 100000000000x30}
      - {series: 'listenpost_disk_free_bytes{instance="steady"}', values: 20000000000x30}
      - {series: 'listenpost_disk_size_bytes{instance="steady"}', values: 100000000000x30}
    alert_rule_test:
      - {alertname: ServerDiskLow, eval_time: 55m, exp_alerts: []}
      - alertname: ServerDiskLow
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, instance: filling}
            exp_annotations:
              summary: The server's disk is nearly full, or will be within a week
              action: Enlarge it, move the clips to S3 storage, or turn on retention.
          - exp_labels: {severity: critical, instance: full}
            exp_annotations:
              summary: The server's disk is nearly full, or will be within a week
              action: Enlarge it, move the clips to S3 storage, or turn on retention.

  - name: "MessagesRejected: for many, not for one"
    interval: 5m
    input_series:
      - {series: 'listenpost_messages_total{kind="clip", outcome="rejected"}', values: 0x12 1x11 20+20x6}
      - {series: 'listenpost_messages_total{kind="clip", outcome="stored"}', values: 0+500x31}
    alert_rule_test:
      - {alertname: MessagesRejected, eval_time: 2h, exp_alerts: []}
      - alertname: MessagesRejected
        eval_time: 145m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The server is rejecting messages
              action: The Devices page lists each cause. If a device is newer than the server, upgrade the server.

  - name: "BackupOld: on the third day without one"
    interval: 5m
    input_series:
      - {series: 'listenpost_last_backup_timestamp_seconds{instance="stopped"}', values: 0x900}
      - {series: 'listenpost_last_backup_timestamp_seconds{instance="nightly"}', values: 0x287 86400x287 172800x287 259200x40}
    alert_rule_test:
      - {alertname: BackupOld, eval_time: 71h, exp_alerts: []}
      - alertname: BackupOld
        eval_time: 73h
        exp_alerts:
          - exp_labels: {severity: warning, instance: stopped}
            exp_annotations:
              summary: No whole backup has been made for days
              action: Run `listenpost backup` by hand, and read what it says.

  - name: "ReviewQueueGrowing: or full; not for a long queue that shrinks, nor for one new campaign"
    interval: 5m
    input_series:
      - {series: 'listenpost_open_tasks{instance="growing"}', values: 400+1x1000}
      - {series: 'listenpost_open_tasks{instance="shrinking"}', values: 5000-1x1000}
      - {series: 'listenpost_open_tasks{instance="new campaign"}', values: 0x799 9000x200}
      - {series: 'listenpost_open_tasks{instance="full"}', values: 0x869 4000x130}
      - {series: 'listenpost_campaign_open_tasks{instance="full", campaign="devices"}', values: 0x869 4000x130}
    alert_rule_test:
      - {alertname: ReviewQueueGrowing, eval_time: 77h, exp_alerts: []}
      - alertname: ReviewQueueGrowing
        eval_time: 79h
        exp_alerts:
          - exp_labels: {severity: warning, instance: growing}
            exp_annotations:
              summary: Tasks come faster than answers
              action: Invite more annotators, or lower the devices' daily budget of clips.
          - exp_labels: {severity: warning, instance: full}
            exp_annotations:
              summary: Tasks come faster than answers
              action: Invite more annotators, or lower the devices' daily budget of clips.
