#!/bin/sh
# Starts Mosquitto for Listenpost.
#   BROKER_PASSWORD     of the account "admin", as in LISTENPOST_BROKER_URL
#   BROKER_DATA         a folder of the broker's own, which needs no backup
#   BROKER_CERTIFICATE  and BROKER_KEY: the study's, from its folder keys/
#   BROKER_PORT         8883 by default, and BROKER_BIND, by default every address
set -eu
: "${BROKER_PASSWORD:?}" "${BROKER_DATA:?}" "${BROKER_CERTIFICATE:?}" "${BROKER_KEY:?}"
here=$(cd "$(dirname "$0")" && pwd)
umask 077

for plugin in /usr/lib/mosquitto_dynamic_security.so /usr/lib/*/mosquitto_dynamic_security.so ""; do
  [ -f "$plugin" ] && break
done
: "${plugin:?this Mosquitto has no dynamic security plugin}"

[ -s "$BROKER_CERTIFICATE" ] || echo "Waiting for the server to make $BROKER_CERTIFICATE" >&2
until [ -s "$BROKER_CERTIFICATE" ] && [ -s "$BROKER_KEY" ]; do sleep 0.2; done
mkdir -p "$BROKER_DATA"
# Copies, since Mosquitto gives up root before it reads them.
cat "$BROKER_CERTIFICATE" >"$BROKER_DATA/certificate.pem"
cat "$BROKER_KEY" >"$BROKER_DATA/certificate.key"
cd "$BROKER_DATA"

# With a new file, or a new password, the server makes all other accounts again.
password=$(printf %s "$BROKER_PASSWORD" | sha256sum)
if ! grep -qs defaultACLAccess accounts.json || [ "$password" != "$(cat password.sha256 2>/dev/null)" ]; then
  rm -f accounts.json
  mosquitto_ctrl dynsec init accounts.json admin "$BROKER_PASSWORD" >/dev/null
  echo "$password" >password.sha256
fi

cat - "$here/mosquitto.conf" >running.conf <<END
plugin $plugin
END
cat >>running.conf <<END

listener ${BROKER_PORT:-8883} ${BROKER_BIND:-0.0.0.0}
certfile certificate.pem
keyfile certificate.key
# So that nobody can evict another client by taking its id.
use_username_as_clientid true
max_qos 1
END

[ "$(id -u)" != 0 ] || chown -R mosquitto .
# One file for each device, and the usual limit is 1,024.
ulimit -n "$(ulimit -Hn)" 2>/dev/null || true
exec mosquitto -c running.conf
