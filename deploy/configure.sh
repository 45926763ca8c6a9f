#!/bin/sh
# Writes .env for compose.yaml, with fresh passwords: sh configure.sh birds.example.org
set -eu
cd "$(dirname "$0")"
case "${1:-}" in
  "" | *[!A-Za-z0-9.-]*) echo "Give the server's public name: sh configure.sh birds.example.org" >&2; exit 2 ;;
esac
if [ -e .env ]; then
  echo ".env is there already, and PostgreSQL keeps the password that it was first given. Edit the file." >&2
  exit 2
fi
# Made here, since Docker would make it for root alone to write in.
mkdir -p archives
umask 077
{
  echo "LISTENPOST_HOST=$1"
  for name in DATABASE_PASSWORD BROKER_PASSWORD METRICS_TOKEN GRAFANA_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
  done
} >.env
echo "Wrote .env. Next: docker compose up --detach --build" >&2
