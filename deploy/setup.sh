#!/bin/sh
# Makes what docker-compose.yml needs: .env, drift.env, and the mail catcher's certificate in deploy/secrets.
# Safe to repeat. Secrets that exist are kept, since the databases were made with them.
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

# The containers' user joins this group, to read a project that a strict umask hides from others.
if ! grep -q '^DRIFT_GROUP=' .env; then
    [ -z "$(tail -c 1 .env)" ] || echo >> .env
    echo "DRIFT_GROUP=$(id -g)" >> .env
fi

[ -e drift.env ] || cat > drift.env <<'END'
# Your project's variables, which Airflow's containers get. Keep the single quotes, or a $ is read as a variable.
# WAREHOUSE_URL='postgresql://user:password@host/database'
# SMTP_PASSWORD='...'
# AWS_ACCESS_KEY_ID='...'
END

mkdir -p deploy/secrets
if [ ! -e deploy/secrets/mail.crt ]; then
    # RSA, and the names in a file: macOS's LibreSSL writes EC keys that Mailpit rejects, and may lack -addext.
    cat > deploy/secrets/mail.cnf <<'END'
[req]
prompt = no
distinguished_name = name
x509_extensions = extensions
[name]
CN = mail
[extensions]
subjectAltName = DNS:mail, IP:127.0.0.1
END
    openssl req -x509 -newkey rsa:2048 -sha256 -nodes -days 3650 -config deploy/secrets/mail.cnf \
        -keyout deploy/secrets/mail.key -out deploy/secrets/mail.crt
    rm deploy/secrets/mail.cnf
fi

# The containers read these as users of their own, whatever umask the checkout was made under.
for file in deploy/secrets/mail.crt deploy/databases.sql; do
    [ ! -e "$file" ] || chmod 644 "$file"
done

echo "Next: docker compose up --detach --wait. Sign in as admin, with ADMIN_PASSWORD from $PWD/.env"
