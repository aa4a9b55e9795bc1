"""Where the pages of the static report site are, and which a server may serve. Nothing here reads the database."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from urllib.parse import quote, unquote, urljoin

from pydantic import ValidationError
from upath import UPath

from drift_tasks.config.project import Config
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.record.folder import PACK, REPORT, Stored, relative_folder, to_json
from drift_tasks.reporting.paper import assemble, render_paper
from drift_tasks.reporting.summaries import FailedRun, ModelSummary
from drift_tasks.storage import location, path_part, write_whole

# The site's folder is under `output`, beside the models' folders. No model can share it, because `path_part` adds a
# hash to any name that begins with an underscore.
SITE = "_site"
INDEX = "index.html"

_RUN_FILE = re.compile(r"[0-9Q-]{4,7}/[\w~-]{1,60}/(?P<name>[^/]+)", re.ASCII)
# A page holds this comment where a run can be decided on. A server that has the form puts a link in its place.
_DECISION_MARK = re.compile(rb"<!-- decide: (?P<link>[^\s<>\"]+) -->")


class Copy(Frozen):
    """The site's copy of one run's report files."""

    stamp: str  # a hash of the decisions and notes shown, which tells when the copy must be redrawn
    files: list[str]


class Published(Frozen):
    """What the site holds of one model. It is kept outside the site, and is made again if it is lost."""

    changes: int  # the count of the model's runs, sign-offs and records of changes when it was published
    summary: ModelSummary
    copies: dict[str, Copy]  # by run id


def site_folder(config: Config) -> UPath:
    return location(config.output) / SITE


def address(config: Config) -> str | None:
    return config.site_url and f"{config.site_url.rstrip('/')}/"


def model_file(config: Config, model: str) -> UPath:
    return site_folder(config) / path_part(model) / INDEX


def model_path(model: str) -> str:
    """The path of a model's page within the site, quoted for a URL."""
    return quote(f"{path_part(model)}/{INDEX}")


def report_path(model: str, period: Period, run_id: str) -> str:
    return quote(f"{relative_folder(model, period, run_id)}/{REPORT}")


def links(config: Config, model: str, period: Period, run_id: str) -> dict[str, str]:
    """A mail's links, by label. There are none unless the site has an address."""
    paths = {
        "This report, kept current": report_path(model, period, run_id),
        "The model’s history": model_path(model),
        "All models": INDEX,
    }
    root = address(config)
    return {label: root + path for label, path in paths.items()} if root else {}


def locate(config: Config, url_path: str) -> tuple[UPath, str] | None:
    """The file at a decoded path within the site, and its model. None for any other path, including the overview's."""
    folder, _, rest = url_path.partition("/")
    model = next((name for name in config.all_models if path_part(name) == folder), None)
    run_file = _RUN_FILE.fullmatch(rest)
    if model is None or not (rest == INDEX or (run_file and run_file["name"] in PACK)):
        return None
    file = site_folder(config) / folder / rest
    return (file, model) if file.is_file() else None


def overview_page(config: Config, models: Collection[str], *, root: str = "") -> str:
    """The overview of `models`, and of prices made only of them. `root` is the path from the page to the site."""
    priced = {model for price in config.prices.values() for model, _ in price.roles}
    summaries = [_summary(config, name) for name in config.all_models if name in models or name in priced]
    paper = assemble(summaries, config.prices, made_at=datetime.now(UTC), shown=models)
    return render_paper(paper, config.report, root=root)


def with_decision_links(page: bytes, url_path: str, models: Collection[str]) -> bytes:
    """Turns the page's decision marks into links for `models`, on which the reader may decide, and removes the rest."""
    folders = {path_part(model) for model in models}

    def link(mark: re.Match[bytes]) -> bytes:
        folder = unquote(urljoin(f"/{quote(url_path)}", mark["link"].decode())).split("/")[1]
        return b'<a class="decide" href="%b">Decide</a>' % mark["link"] if folder in folders else b""

    return _DECISION_MARK.sub(link, page)


def published_file(config: Config, model: str) -> UPath:
    return location(config.output) / f"{path_part(model)}.site.json"


def read_published(config: Config, model: str) -> Published | None:
    return _read(published_file(config, model), Published)


def set_failure(config: Config, model: str, period: Period, cause: str | None) -> None:
    """Notes that the period's run has failed or, with no `cause`, that it has finished.

    A rerun of an old period, however it ends, must not hide that a newer one failed.
    """
    file = _failure_file(config, model)
    if (failure := _read(file, FailedRun)) and failure.period.end > period.end:
        return
    if cause is None:
        file.unlink(missing_ok=True)
    else:
        write_whole(file, to_json(FailedRun(period=period, at=datetime.now(UTC), cause=cause)))


def with_failure(config: Config, summary: ModelSummary, until: Period | None = None) -> ModelSummary:
    """Adds the model's last failure to its summary, unless a later period has a run or the failure is after `until`."""
    failure = _read(_failure_file(config, summary.name), FailedRun)
    is_past = failure and summary.latest and failure.period.end < summary.latest.period.end
    if not failure or is_past or (until and failure.period.end > until.end):
        return summary
    return summary.model_copy(update={"failure": failure})


def _failure_file(config: Config, model: str) -> UPath:
    """A failure is kept in a file, since the history may be what failed."""
    return location(config.output) / f"{path_part(model)}.failed.json"


def _read(file: UPath, kind: type[Stored]) -> Stored | None:
    try:
        return kind.model_validate_json(file.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _summary(config: Config, model: str) -> ModelSummary:
    published = read_published(config, model)
    return with_failure(config, published.summary if published else ModelSummary(name=model))
