# The server judges devices by the same rules as its Devices page, which allow for planned sleep.
# Each alert has a case in alerts.test.yml: promtool test rules alerts.test.yml
groups:
  - name: devices
    rules:
      - alert: DeviceSilent
        expr: listenpost_device_silent == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} is silent"
          action: Check its power and link, then run `listenpost edge check` on it. If it has power, it is still listening and will catch up.
      - alert: MicrophoneDead
        expr: listenpost_device_microphone_dead == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The microphone of {{ $labels.device }} is dead"
          action: Check its cable and gain, and look for water. Until then the site is not being heard.
      - alert: DeviceBacklog
        expr: listenpost_device_backlog == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} is falling behind"
          action: The Devices page says whether recordings or messages wait. Shorten its schedule for the first; mend its link or raise its cap for the second.
      - alert: DeviceDiskLow
        expr: listenpost_device_disk_low == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.device }} is nearly full"
          action: Move recordings off it, or fit a larger card. It gives up clips before it gives up detections.
      - alert: DeviceClockWrong
        expr: listenpost_device_clock_wrong == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.device }} is wrong"
          action: Turn on NTP, or fit a clock with a battery. If every device says so, set the server's clock.
      - alert: DeviceCloned
        expr: listenpost_device_cloned == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Two machines act as {{ $labels.device }}"
          action: A card was copied after it had joined. Revoke the device, and give each machine its own join string.
      - alert: ScoresDrifting
        expr: listenpost_device_drift_flags > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Scores have shifted at {{ $labels.device }}"
          action: Listen to the flag's clips under Evidence, Drift. Close it if the animals changed; retrain if a new sound fools the detector.
      - alert: ReleaseStuck
        expr: listenpost_device_release_stuck == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} has not taken its release"
          action: The Devices page gives its reason. Upgrade its agent, raise its cap, or take the release back.
      - alert: ReleaseHeld
        expr: listenpost_held_releases > 0
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: A staged release waits for a decision
          action: Read its comparison on the Devices page, then send it to the rest or take it back.

  - name: server
    rules:
      - alert: ServerDown
        expr: up{job="listenpost"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot read the server's metrics
          action: Read the server's log. Devices keep what they find until it is back.
      - alert: ServerPartFailing
        expr: listenpost_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The server cannot use its {{ $labels.part }}"
          action: The server's log gives the cause. Start that part again, or mend its setting. Devices keep what they find meanwhile.
      - alert: ServerDiskLow
        expr: |
          listenpost_disk_free_bytes < 2e9
          or (listenpost_disk_free_bytes < 0.25 * listenpost_disk_size_bytes
              and predict_linear(listenpost_disk_free_bytes[1d], 7 * 86400) < 0)
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: The server's disk is nearly full, or will be within a week
          action: Enlarge it, move the clips to S3 storage, or turn on retention.
      - alert: MessagesRejected
        expr: sum(increase(listenpost_messages_total{outcome="rejected"}[1h])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The server is rejecting messages
          action: The Devices page lists each cause. If a device is newer than the server, upgrade the server.
      - alert: BackupOld
        expr: time() - listenpost_last_backup_timestamp_seconds > 2 * 86400
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: No whole backup has been made for days
          action: Run `listenpost backup` by hand, and read what it says.

  - name: labelling
    rules:
      # The queue of detectors' clips stops growing at 4,000, since its last tasks are then dropped.
      - alert: ReviewQueueGrowing
        expr: |
          (listenpost_open_tasks > 500
           and listenpost_open_tasks > listenpost_open_tasks offset 1d
           and listenpost_open_tasks offset 1d > listenpost_open_tasks offset 3d)
          or (listenpost_open_tasks and on (instance) listenpost_campaign_open_tasks{campaign="devices"} >= 4000)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Tasks come faster than answers
          action: Invite more annotators, or lower the devices' daily budget of clips.
