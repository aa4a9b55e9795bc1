"""Serves the site from Airflow's API server, to those who are signed in and may see the model's DAG."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import FastAPI, HTTPException, Request, Response, status
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from drift_tasks.airflow.addresses import airflow_url
from drift_tasks.airflow.names import CONFIG_VARIABLE, SITE_PREFIX, dag_id
from drift_tasks.config.loading import load_config, model_names
from drift_tasks.config.project import Config
from drift_tasks.errors import DriftError, InputError
from drift_tasks.steps.site import locate, overview_page
from drift_tasks.storage import storage_errors

log = logging.getLogger(__name__)

_OVERVIEW = ("", "index.html")
_HEADERS = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}
# The pages share an origin with Airflow's API, so no script may run in them, whoever wrote the file or its template.
_PAGE_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "base-uri 'none'; form-action 'none'"
}
_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

app = FastAPI(openapi_url=None)


@app.get("/{path:path}")
def page(path: str, request: Request, user: GetUserDep) -> Response:
    config = _config()
    allowed = [model for model in config.all_models if _may_see(model, request, user)]
    with storage_errors("the site"):
        if path in _OVERVIEW and allowed:
            return HTMLResponse(overview_page(config, allowed), headers=_PAGE_HEADERS)
        file, model = locate(config, path) or (None, None)
        if file and model in allowed:
            return _file_response(file.name, file.read_bytes())
    # One answer for both, so that it does not tell which models and runs exist.
    return _plain("There is no such page, or your Airflow role may not see its DAG.", status.HTTP_404_NOT_FOUND)


@app.exception_handler(HTTPException)
def sign_in(request: Request, error: HTTPException) -> Response:
    """Only Airflow's check of the login raises this. Its form leads back to the page."""
    wanted = f"{airflow_url()}{SITE_PREFIX}/{quote(request.path_params['path'])}"
    return RedirectResponse(f"{airflow_url()}/api/v2/auth/login?{urlencode({'next': wanted})}", headers=_HEADERS)


@app.exception_handler(DriftError)
def unavailable(request: Request, error: DriftError) -> Response:
    log.error("The model monitoring site is unavailable. %s", error)
    message = "The site cannot be read just now. The log of Airflow's API server gives the cause."
    return _plain(message, status.HTTP_503_SERVICE_UNAVAILABLE)


def _config() -> Config:
    """As read for any one model, so that another's mistake does not take the site down."""
    if not os.environ.get(CONFIG_VARIABLE):
        raise InputError(f"Set the environment variable {CONFIG_VARIABLE} for the API server too.")
    path = Path(os.environ[CONFIG_VARIABLE])
    *others, last = model_names(path)
    for model in others:
        with suppress(InputError):
            return load_config(path, model)
    return load_config(path, last)


def _may_see(model: str, request: Request, user: Any) -> bool:
    try:
        requires_access_dag("GET", param_dag_id=dag_id(model))(request, user)
    except HTTPException:
        return False
    return True


def _file_response(name: str, content: bytes) -> Response:
    if name.endswith(".html"):
        return HTMLResponse(content, headers=_PAGE_HEADERS)
    # A browser's PDF viewer does not start under the pages' policy.
    return Response(content, media_type="application/pdf" if name.endswith(".pdf") else _WORKBOOK, headers=_HEADERS)


def _plain(message: str, code: int) -> Response:
    return PlainTextResponse(message, code, headers=_HEADERS)
