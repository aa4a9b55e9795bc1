"""The Airflow plugin, found by its entry point. It serves the reports site, adds a menu item, and annotates runs."""

from importlib.metadata import version
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from drift_tasks.airflow import notes
from drift_tasks.airflow.display import airflow_url
from drift_tasks.airflow.names import SITE_PREFIX

_TITLE = "Reports"
# Before 3.4, Airflow draws a link at the top of its menu as a button that does nothing. So on 3.3 the site opens in
# Airflow's own frame. That frame blocks downloads on 3.2, where the link goes under Browse instead.
_MENU_PLACES = {"3.2": {"category": "browse"}, "3.3": {"url_route": "reports"}}
_MENU_PLACE = _MENU_PLACES.get(".".join(version("apache-airflow").split(".")[:2]), {})


async def _site(scope: Any, receive: Any, send: Any) -> None:
    # Every Airflow process loads plugins, but only the API server needs the site, so the import waits for a request.
    from drift_tasks.airflow.site import app

    await app(scope, receive, send)


class _WithSlash:
    """Redirects /drift to /drift/. A mounted app gets only the paths below its prefix, so /drift would be a 404."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from fastapi.responses import RedirectResponse

        is_bare = scope["type"] == "http" and scope["path"].removeprefix(scope.get("root_path", "")) == SITE_PREFIX
        await (RedirectResponse(f"{airflow_url()}{SITE_PREFIX}/") if is_bare else self._app)(scope, receive, send)


class DriftPlugin(AirflowPlugin):
    name = "drift_tasks"
    fastapi_root_middlewares = [{"name": _TITLE, "middleware": _WithSlash}]
    fastapi_apps = [{"name": _TITLE, "url_prefix": SITE_PREFIX, "app": _site}]
    external_views: list[Any] = [
        {"name": _TITLE, "href": f"{airflow_url()}{SITE_PREFIX}/", "destination": "nav"} | _MENU_PLACE
    ]
    listeners = [notes]
