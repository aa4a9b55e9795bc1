"""Serves a model's report pages from Airflow's API server, to those who are signed in and may see its DAG.

Those who may also edit that DAG can accept or override a run's verdict, unless the model names other approvers.
"""

import hashlib
import hmac
import logging
import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, quote, urlencode

from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.configuration import conf
from fastapi import Depends, FastAPI, HTTPException, Request, Response, status
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from drift_tasks.airflow.display import airflow_url, config_with_links
from drift_tasks.airflow.names import CONFIG_VARIABLE, SITE_PREFIX, dag_id
from drift_tasks.config.loading import load_project
from drift_tasks.config.salvage import salvage
from drift_tasks.errors import DriftError, InputError
from drift_tasks.reporting.mail import MEDIA_TYPES
from drift_tasks.steps import decision_form
from drift_tasks.steps.site import locate, overview_page, with_decision_links
from drift_tasks.storage import path_part, storage_errors

log = logging.getLogger(__name__)

_OVERVIEW = ("", "index.html")
_HEADERS = {"Cache-Control": "private, no-store", "X-Content-Type-Options": "nosniff"}
# The pages share an origin with Airflow's API, so no script may run in them, whoever wrote the file or its template.
_PAGE_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
}

app = FastAPI(openapi_url=None)


async def _posted(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


@app.api_route("/{folder}/{period}/{run_id}/" + decision_form.PAGE, methods=["GET", "POST"])
def decide(
    folder: str,
    period: str,
    run_id: str,
    request: Request,
    user: GetUserDep,
    posted: Annotated[dict[str, str], Depends(_posted)],
) -> Response:
    model = next((name for name in load_project(_config_path()).all_models if path_part(name) == folder), None)
    if model is None or not _is_allowed("GET", model, request, user):
        return _not_found()
    if not _may_decide(model, request, user):
        return _plain("You may read this model's reports, but not decide on them.", status.HTTP_403_FORBIDDEN)
    form = decision_form.find(config_with_links(_config_path(), model), model, period, run_id)
    if form is None:
        return _not_found()
    token = _form_token(user, request)
    if request.method == "GET":
        return HTMLResponse(form.page(token), headers=_PAGE_HEADERS)
    if not hmac.compare_digest(posted.get("token", "").encode(), token.encode()):
        return _plain("This form did not come from this site. Open it again.", status.HTTP_403_FORBIDDEN)
    # Sign with the name that Airflow's own approvals record: the display name from 3.4, and before that the login.
    name = getattr(user, "get_display_name", user.get_name)()
    recorded, answer = form.submit(posted, by=name, token=token)
    return HTMLResponse(answer, status.HTTP_200_OK if recorded else status.HTTP_400_BAD_REQUEST, _PAGE_HEADERS)


@app.get("/{path:path}")
def page(path: str, request: Request, user: GetUserDep) -> Response:
    config = load_project(_config_path())
    allowed = [model for model in config.all_models if _is_allowed("GET", model, request, user)]

    def with_links(html: bytes, models: list[str]) -> Response:
        decidable = [model for model in models if _may_decide(model, request, user)]
        return HTMLResponse(with_decision_links(html, path, decidable), headers=_PAGE_HEADERS)

    with storage_errors("the site"):
        if path in _OVERVIEW and allowed:
            return with_links(overview_page(config, allowed).encode(), allowed)
        file, model = locate(config, path) or (None, "")
        if file and model in allowed:
            content = file.read_bytes()
            return with_links(content, [model]) if file.suffix == ".html" else _download(path, content)
    return _not_found()


@app.exception_handler(HTTPException)
def sign_in(request: Request, error: HTTPException) -> Response:
    """Redirects to Airflow's login, and from there back to the page. Only the login check raises HTTPException."""
    path = request.path_params.get("path", "/".join([*request.path_params.values(), decision_form.PAGE]))
    login = f"{airflow_url()}/api/v2/auth/login?{urlencode({'next': f'{airflow_url()}{SITE_PREFIX}/{quote(path)}'})}"
    # A 303 turns a POST into a GET, so that a form whose session has expired is not posted to the login page.
    code = status.HTTP_307_TEMPORARY_REDIRECT if request.method == "GET" else status.HTTP_303_SEE_OTHER
    return RedirectResponse(login, code, _HEADERS)


@app.exception_handler(DriftError)
def unavailable(request: Request, error: DriftError) -> Response:
    log.error("The model monitoring site is unavailable. %s", error)
    message = "The site cannot be read just now. The log of Airflow's API server gives the cause."
    return _plain(message, status.HTTP_503_SERVICE_UNAVAILABLE)


def _config_path() -> Path:
    if not os.environ.get(CONFIG_VARIABLE):
        raise InputError(f"Set the environment variable {CONFIG_VARIABLE} for the API server too.")
    return Path(os.environ[CONFIG_VARIABLE])


def _is_allowed(method: Literal["GET", "PUT"], model: str, request: Request, user: Any) -> bool:
    """Whether the user may read (GET) or edit (PUT) the model's DAG."""
    try:
        requires_access_dag(method, param_dag_id=dag_id(model))(request, user)
    except HTTPException:
        return False
    return True


def _may_decide(model: str, request: Request, user: Any) -> bool:
    """Whether the user may edit the model's DAG and, if the model names approvers, is one of them."""
    if not _is_allowed("PUT", model, request, user):
        return False
    path = _config_path()
    approvers = _approvers(path, path.stat().st_mtime_ns).get(model)
    return approvers is not None and (not approvers or str(user.get_id()) in approvers)


@lru_cache(maxsize=1)
def _approvers(path: Path, modified: int) -> dict[str, list[str]]:
    """The ids of each valid model's approvers. `modified` is only a cache key, so that an edited file is read again."""
    return {each.model: [*each.schedule.approvers.values()] for each in salvage(path).outlines if not each.problem}


def _form_token(user: Any, request: Request) -> str:
    """A token against cross-site request forgery: another site can make a browser post, but cannot read the token."""
    signed = repr(("drift-tasks decision", user.get_id(), *request.path_params.values()))
    return hmac.new(conf.get_mandatory_value("api", "secret_key").encode(), signed.encode(), hashlib.sha256).hexdigest()


def _download(path: str, content: bytes) -> Response:
    """Sends a file as an attachment, even a PDF, since a browser's viewer does not start inside Airflow's frame."""
    folder, period, _, name = path.split("/")
    saved_as = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(f'{folder}-{period}-{name}')}"}
    kind = "/".join(MEDIA_TYPES[Path(name).suffix])
    return Response(content, media_type=kind, headers=_HEADERS | saved_as)


def _not_found() -> Response:
    """A missing page and a forbidden page get the same 404, which hides which models and runs exist."""
    return _plain("There is no such page, or your Airflow role may not see its DAG.", status.HTTP_404_NOT_FOUND)


def _plain(message: str, code: int) -> Response:
    return PlainTextResponse(message, code, headers=_HEADERS)
