#!/bin/sh
# Readies Airflow's database. Safe to repeat: it runs at every start.
set -eu
airflow db migrate
airflow pools set "$DRIFT_POOL" "$WAREHOUSE_SLOTS" "Extracts that may query the warehouse at once"
airflow users create --username admin --role Admin --firstname Airflow --lastname Administrator \
    --email admin@example.com --password "$ADMIN_PASSWORD"
