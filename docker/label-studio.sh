#!/bin/sh
# Starts Label Studio. The first start makes its login, and the secrets that the backend reads.
set -eu

secret() {
    [ -s "$1" ] || (umask 077 && python -c 'import secrets; print(secrets.token_hex(20))' >"$1")
    cat "$1"
}

LABEL_STUDIO_PASSWORD=$(secret /data/password)
LABEL_STUDIO_USER_TOKEN=$(secret /secrets/label_studio_api_key)
secret /secrets/basic_auth_pass >/dev/null
export LABEL_STUDIO_PASSWORD LABEL_STUDIO_USER_TOKEN

echo "Log in as $LABEL_STUDIO_USERNAME. For the password: docker compose exec label-studio cat password"
exec label-studio start --no-browser --port 8080
