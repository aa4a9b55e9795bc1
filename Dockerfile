FROM python:3.11-slim-bookworm

# Pango and the fonts are for the PDF; curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        curl fonts-noto-cjk fonts-noto-core libharfbuzz-subset0 libpango-1.0-0 libpangoft2-1.0-0 \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv

ENV UV_PROJECT_ENVIRONMENT=/opt/venv UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /src
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-dev --all-extras --no-install-project
COPY dags dags
COPY drift_tasks drift_tasks
COPY sql sql
COPY templates templates
RUN uv sync --frozen --no-dev --all-extras --no-editable

COPY dags/drift_monitoring.py /opt/drift/dags/
COPY deploy/prepare.sh deploy/load_demo.py /opt/drift/deploy/
# A new volume takes the owner of the folder that it covers.
RUN useradd --uid 50000 --create-home airflow \
    && install --directory --owner airflow /opt/drift/project /opt/drift/runs /opt/drift/logs

USER airflow
ENV PATH=/opt/venv/bin:$PATH AIRFLOW_HOME=/home/airflow/airflow
WORKDIR /opt/drift/project
