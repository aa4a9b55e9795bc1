"""The plugin, which Airflow finds by its entry point: the site, a menu item for it, and the note on each run."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from drift_tasks.airflow import notes
from drift_tasks.airflow.addresses import airflow_url
from drift_tasks.airflow.names import SITE_PREFIX

_TITLE = "Reports"


async def _site(scope: Any, receive: Any, send: Any) -> None:
    # Every Airflow process loads plugins, and only the API server should pay for this import.
    from drift_tasks.airflow.site import app

    await app(scope, receive, send)


class DriftPlugin(AirflowPlugin):
    name = "drift_tasks"
    fastapi_apps = [{"name": _TITLE, "url_prefix": SITE_PREFIX, "app": _site}]
    external_views = [{"name": _TITLE, "href": f"{airflow_url()}{SITE_PREFIX}/", "destination": "nav"}]
    listeners = [notes]
