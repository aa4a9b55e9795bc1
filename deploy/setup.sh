#!/bin/sh
# Makes the secrets that docker-compose.yml needs: .env, and the mail catcher's certificate in deploy/secrets.
# Secrets that exist are kept, since the databases were made with them.
set -eu
cd "${1:-$(dirname "$0")/..}"
umask 077

if [ ! -e .env ]; then
    for name in ADMIN_PASSWORD AIRFLOW_DB_PASSWORD API_SECRET_KEY HISTORY_PASSWORD JWT_SECRET \
        MAIL_PASSWORD POSTGRES_PASSWORD REDIS_PASSWORD WAREHOUSE_PASSWORD; do
        secret=$(openssl rand -hex 32)
        echo "$name=$secret"
    done > .env.new
    echo "FERNET_KEY=$(openssl rand -base64 32 | tr '+/' '-_')" >> .env.new
    mv .env.new .env
fi

if [ ! -e deploy/secrets/mail.crt ]; then
    mkdir -p deploy/secrets
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650 -subj /CN=mail \
        -addext subjectAltName=DNS:mail -keyout deploy/secrets/mail.key -out deploy/secrets/mail.crt
    chmod 644 deploy/secrets/mail.crt
fi

echo "Next: docker compose up --detach --wait. Sign in as admin, with ADMIN_PASSWORD from $PWD/.env"
