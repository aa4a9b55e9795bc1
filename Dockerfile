FROM python:3.11-slim-bookworm

ARG EXTRA_APT_PACKAGES=""
# Pango and the fonts are for the PDF; curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        curl fonts-noto-cjk fonts-noto-core libharfbuzz-subset0 libpango-1.0-0 libpangoft2-1.0-0 $EXTRA_APT_PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv

ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
ARG EXTRAS="--extra airflow --extra celery --extra pdf --extra postgres --extra s3"
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --group newest $EXTRAS --no-install-project
COPY dags dags
COPY drift_tasks drift_tasks
COPY sql sql
COPY templates templates
RUN uv sync --frozen --no-dev --group newest $EXTRAS --no-editable

# A team's own drivers and providers. Locked versions change only where these demand it, and within our bounds.
ARG EXTRA_PACKAGES=""
RUN set -f && uv pip install --python /opt/venv --requirements pyproject.toml $EXTRAS $EXTRA_PACKAGES

COPY dags/drift_monitoring.py /opt/drift/dags/
COPY deploy/prepare.sh deploy/load_demo.py /opt/drift/deploy/
# Copied files keep the checkout's modes. A new volume takes the owner of the folder that it covers.
RUN chmod -R a+rX /opt/drift \
    && useradd --uid 50000 --create-home airflow \
    && install --directory --owner airflow /opt/drift/project /opt/drift/runs /opt/drift/logs

USER airflow
ENV PATH=/opt/venv/bin:$PATH AIRFLOW_HOME=/home/airflow/airflow
WORKDIR /opt/drift/project
