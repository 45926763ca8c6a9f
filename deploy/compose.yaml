# A study on a rented server. First run `sh configure.sh NAME`; see docs/production.md.
name: listenpost

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

services:
  server:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    init: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      LISTENPOST_HOST: ${LISTENPOST_HOST:?run configure.sh}
      LISTENPOST_PROXY: &caddy-address 172.30.84.2
      LISTENPOST_DATABASE_URL: postgresql://listenpost:${DATABASE_PASSWORD:?run configure.sh}@postgres/listenpost
      LISTENPOST_BROKER_URL: mqtts://admin:${BROKER_PASSWORD:?run configure.sh}@mosquitto:8883
      LISTENPOST_METRICS_TOKEN: ${METRICS_TOKEN:?run configure.sh}
      LISTENPOST_ARCHIVE_ROOTS: /archives
      LISTENPOST_LOG_FORMAT: json
      # Any of these may be set in .env.
      LISTENPOST_INGEST_WORKERS: ${LISTENPOST_INGEST_WORKERS:-2}
      LISTENPOST_JOB_WORKERS: ${LISTENPOST_JOB_WORKERS:-}
      LISTENPOST_STORAGE_URL: ${LISTENPOST_STORAGE_URL:-}
      LISTENPOST_CACHE_MB: ${LISTENPOST_CACHE_MB:-}
      LISTENPOST_KEEP_CLIPS_DAYS: ${LISTENPOST_KEEP_CLIPS_DAYS:-}
      LISTENPOST_SMTP_URL: ${LISTENPOST_SMTP_URL:-}
      LISTENPOST_MAIL_FROM: ${LISTENPOST_MAIL_FROM:-}
    volumes:
      - study:/data
      - ${BACKUPS:-backups}:/backups
      - ${ARCHIVES:-./archives}:/archives:ro

  caddy:
    <<: *service
    image: caddy:2
    ports: ["80:80", "443:443"]
    networks:
      default: {ipv4_address: *caddy-address}
    environment:
      LISTENPOST_HOST: ${LISTENPOST_HOST}
      LISTENPOST_UPSTREAM: server:8400
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    command: [sh, /config/start.sh]
    # Its own memory_limit would turn devices away after a few failed logins.
    mem_limit: 1g
    init: true
    # Devices pin the study's own authority, so this does not go through Caddy.
    ports: ["8883:8883"]
    environment:
      BROKER_PASSWORD: ${BROKER_PASSWORD}
      BROKER_DATA: /mosquitto/data
      BROKER_CERTIFICATE: /study/study/keys/certificate.pem
      BROKER_KEY: /study/study/keys/certificate.key
    volumes:
      - ./mosquitto:/config:ro
      - study:/study:ro
      - broker:/mosquitto/data

  postgres:
    <<: *service
    image: postgres:15-bookworm
    command: [postgres, -c, max_connections=200, -c, shared_buffers=512MB]
    shm_size: 256mb
    environment:
      POSTGRES_USER: listenpost
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    healthcheck:
      # By TCP, which the first start opens only once it has made the database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=listenpost]
      interval: 5s
      start_period: 60s
    volumes:
      - database:/var/lib/postgresql/data

  # These three are for whoever can log in to the machine: ssh -L 3000:127.0.0.1:3000 NAME
  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=180d
      - --storage.tsdb.retention.size=10GB
    ports: ["127.0.0.1:9090:9090"]
    secrets: [metrics_token]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.27.0
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - silences:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:11.2.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run configure.sh}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/fleet.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/dashboards:ro
      - grafana:/var/lib/grafana

networks:
  default:
    ipam:
      # Addresses are handed out from the upper half, so no other container can get Caddy's.
      config: [{subnet: 172.30.84.0/24, ip_range: 172.30.84.128/25, gateway: 172.30.84.1}]

secrets:
  metrics_token: {environment: METRICS_TOKEN}

volumes:
  study:
  backups:
  database:
  broker:
  certificates:
  metrics:
  silences:
  grafana:
