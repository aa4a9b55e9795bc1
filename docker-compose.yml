# Airflow with two Celery workers, the demo warehouse and a mail catcher. Run `sh deploy/setup.sh` first.
# The local stack (deploy/local) starts its Airflow processes from this file.
name: drift-tasks

x-airflow: &airflow
  build:
    context: .
    args:
      EXTRA_PACKAGES: ${DRIFT_EXTRA_PACKAGES:-}
      EXTRA_APT_PACKAGES: ${DRIFT_EXTRA_APT_PACKAGES:-}
  pull_policy: build
  restart: unless-stopped
  init: true
  group_add: ["${DRIFT_GROUP:?run sh deploy/setup.sh}"]
  env_file: drift.env  # not .env, whose superuser's password no task should see
  environment: &environment
    AIRFLOW__API__BASE_URL: http://localhost:8080
    AIRFLOW__API__SECRET_KEY: ${API_SECRET_KEY:?run sh deploy/setup.sh}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run sh deploy/setup.sh}
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run sh deploy/setup.sh}@redis:6379/0
    # Imported once by each worker, and not again by every task that it forks.
    AIRFLOW__CELERY__EXTRA_CELERY_CONFIG: >-
      {"imports": ["drift_tasks.airflow.pipeline", "drift_tasks.steps.tasks", "drift_tasks.steps.mail",
      "airflow.providers.postgres.hooks.postgres", "s3fs"]}
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__DAGS_FOLDER: /opt/drift/dags
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run sh deploy/setup.sh}
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    # No more than the workers can take: a task left waiting in the queue is failed after ten minutes.
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?run sh deploy/setup.sh}@postgres:5432/airflow
    AIRFLOW__LOGGING__BASE_LOG_FOLDER: /opt/drift/logs
    AIRFLOW_CONN_DEMO_MAIL: smtp://monitoring:${MAIL_PASSWORD:?run sh deploy/setup.sh}@mail:1025
    AIRFLOW_CONN_DEMO_WAREHOUSE: postgres://warehouse:${WAREHOUSE_PASSWORD:?run sh deploy/setup.sh}@postgres:5432/warehouse
    AIRFLOW_CONN_DRIFT_HISTORY: postgres://history:${HISTORY_PASSWORD:?run sh deploy/setup.sh}@postgres:5432/history
    DRIFT_CONFIG: /opt/drift/project/drift.yaml
    DRIFT_POOL: warehouse
  volumes:
    - ${DRIFT_PROJECT:-demo}:/opt/drift/project
    - runs:/opt/drift/runs
    - logs:/opt/drift/logs
    - ./deploy/secrets/mail.crt:/opt/drift/secrets/mail.crt:ro
  depends_on: &prepared
    redis: {condition: service_healthy}
    prepare: {condition: service_completed_successfully}
    demo: {condition: service_completed_successfully}

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 60s

x-worker: &worker
  <<: *airflow
  stop_grace_period: 10m
  depends_on:
    <<: *prepared
    api-server: {condition: service_healthy}
    mail: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run sh deploy/setup.sh}
      AIRFLOW_DB_PASSWORD: ${AIRFLOW_DB_PASSWORD}
      HISTORY_PASSWORD: ${HISTORY_PASSWORD}
      WAREHOUSE_PASSWORD: ${WAREHOUSE_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1]

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  mail:
    image: axllent/mailpit:v1.27
    restart: unless-stopped
    environment:
      MP_SMTP_AUTH: monitoring:${MAIL_PASSWORD}
      MP_SMTP_REQUIRE_STARTTLS: "true"
      MP_SMTP_TLS_CERT: /secrets/mail.crt
      MP_SMTP_TLS_KEY: /secrets/mail.key
      MP_UI_AUTH: admin:${ADMIN_PASSWORD}
      MP_DISABLE_VERSION_CHECK: "true"
    volumes:
      - ./deploy/secrets:/secrets:ro
    ports: ["127.0.0.1:8025:8025"]
    healthcheck:
      <<: *health
      test: [CMD, /mailpit, readyz]

  prepare:
    <<: *airflow
    restart: "no"
    command: [sh, /opt/drift/deploy/prepare.sh]
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run sh deploy/setup.sh}
      WAREHOUSE_SLOTS: "${WAREHOUSE_SLOTS:-2}"
    depends_on:
      postgres: {condition: service_healthy}

  demo:
    <<: *airflow
    restart: "no"
    command: [python, /opt/drift/deploy/load_demo.py]
    depends_on:
      prepare: {condition: service_completed_successfully}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, "http://localhost:8080/api/v2/monitor/health"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  worker-1:
    <<: *worker
    command: [airflow, celery, worker, --skip-serve-logs, --celery-hostname, drift@worker-1]
    healthcheck:
      <<: *health
      test: [CMD, celery, --app, airflow.providers.celery.executors.celery_executor.app, inspect, ping, -t, "20", -d, drift@worker-1]

  worker-2:
    <<: *worker
    command: [airflow, celery, worker, --skip-serve-logs, --celery-hostname, drift@worker-2]
    healthcheck:
      <<: *health
      test: [CMD, celery, --app, airflow.providers.celery.executors.celery_executor.app, inspect, ping, -t, "20", -d, drift@worker-2]

volumes:
  postgres:
  runs:
  logs:
  demo:
