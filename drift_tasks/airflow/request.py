"""What a DAG run is asked to do: from the trigger form for a manual run, else from the schedule."""

import calendar
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, timedelta
from typing import Any, Literal

from drift_tasks.config.loading import validate
from drift_tasks.config.project import Config, ModelConfig
from drift_tasks.config.salvage import Outline
from drift_tasks.config.spec import Mode
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import MONTHS_IN, Period, read_label
from drift_tasks.steps.planning import Run, plan, reference_span

# A scheduled run that starts later than this is taken to be the catch-up run that unpausing a DAG creates.
LATE = timedelta(days=7)

# Who is mailed the report. A backfill uses "owner_if_no_verdict": only a NO_VERDICT is mailed, and only to the owner.
Audience = Literal["committee", "owner", "owner_if_no_verdict", "nobody"]

_SHORTEST_MONTH_NAME = 3


class FormMistake(InputError):
    """A mistake in the trigger form. It is no fault of the model, so it is shown on the run and nobody is mailed."""


class Form(Frozen):
    period: str | None = None
    reference: str | None = None
    as_at: date | None = None
    mode: Mode
    send: bool
    send_trial: bool = False


class Request(Frozen):
    period: Period
    reference: str | None
    as_at: date
    mode: Mode
    backfill: bool
    audience: Audience
    from_form: bool  # someone chose the period, the reference or the date
    trial: bool  # the period's length or the reference differs from the model's configured one
    may_be_mistyped: bool  # the form asks for other data than those of the latest period that is due


def read_request(outline: Outline, dag_run: Any, params: dict[str, Any], *, look_back: bool = True) -> Request:
    schedule = outline.schedule
    day = (dag_run.logical_date or dag_run.run_after).astimezone(UTC).date()
    due = schedule.latest_due(day)
    with _as_mistake():
        # The run's raw conf is merged in, so that a misspelt key is refused and not silently ignored.
        form = _read_form({**params, **(dag_run.conf or {})})
        if dag_run.run_type in ("scheduled", "backfill"):
            form = form.model_copy(update={"period": None, "as_at": None})
            day = schedule.as_at(due)
        period = typed_period(form.period) if form.period else due
        reference = form.reference and typed_reference(form.reference)
        trial = period.months != MONTHS_IN[schedule.frequency] or _is_another_reference(reference, outline, period)
    from_form = bool(form.period or form.reference or form.as_at)
    return Request(
        period=period,
        reference=reference,
        as_at=form.as_at or (day if look_back else date.today()),
        mode=form.mode,
        backfill=dag_run.run_type == "backfill",
        audience="nobody" if trial and not form.send_trial else _audience(outline, dag_run, form),
        from_form=from_form,
        trial=trial,
        may_be_mistyped=from_form and (trial or period != due),
    )


def plan_run(config: Config, model: str, request: Request, key: str) -> Run:
    asked = request.model_dump(include={"period", "reference", "as_at", "mode", "backfill"})
    if not request.from_form:
        return plan(config, model, **asked, key=key)
    with _as_mistake():
        return plan(config, model, **asked, key=key).model_copy(update={"send_off": request.audience == "nobody"})


def extract_run(config: Config, run: Run, request: Request) -> list[str]:
    """Extracts the data and returns the features' names. A typed period that has no rows counts as a form mistake."""
    from drift_tasks.sources.table import NoRows
    from drift_tasks.steps import tasks

    try:
        return tasks.extract(config, run, may_be_mistyped=request.may_be_mistyped)
    except NoRows as error:
        raise (FormMistake(str(error)) if request.may_be_mistyped else error) from None


def can_look_back(model: ModelConfig) -> bool:
    """Whether the model can be run as at a past day.

    A query without :as_at returns today's claims. Developing them as if from an earlier day would look like drift.
    """
    from drift_tasks.connections import database_url
    from drift_tasks.sources.warehouse.sql import read_query

    if model.source.query is None or model.development == "mature":
        return True
    backend = database_url(model.source).get_backend_name()
    return "as_at" in read_query(model.source.query, backend, model.source.parameters).parameters


def _is_another_reference(typed: str | None, outline: Outline, period: Period) -> bool:
    if not typed or outline.problem or not outline.reference:
        return bool(typed)
    return reference_span(typed, period) != reference_span(outline.reference, period)


def _read_form(values: dict[str, Any]) -> Form:
    for field in ("period", "reference", "as_at"):
        if values.get(field) is not None:
            values[field] = str(values[field]).strip() or None
    return validate(Form, values, origin="The trigger form")


def _audience(outline: Outline, dag_run: Any, form: Form) -> Audience:
    if not form.send:
        return "nobody"
    if dag_run.run_type == "backfill":
        return "owner_if_no_verdict"
    unasked = dag_run.run_type == "scheduled" and not dag_run.clear_number
    late = unasked and dag_run.start_date - dag_run.run_after > LATE
    return "owner" if late and outline.contacts.owner_email else "committee"


@contextmanager
def _as_mistake() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FormMistake(" ".join(str(error).split())) from None


def typed_period(text: str) -> Period:
    """A period as people type it into a form.

    >>> [typed_period(text) for text in ("Q3 2025", "2025 q3 ", "Sept 2025", "9/2025", "2025")]
    ['2025Q3', '2025Q3', '2025-09', '2025-09', '2025']
    """
    return Period.parse(_usual_form(text))


def typed_reference(text: str) -> str:
    """Rewrites a typed period, span or keyword in its standard form. Invalid text is refused later, by `plan`.

    >>> typed_reference("Q1 2024 to Q4 2024"), typed_reference("Previous period")
    ('2024Q1..2024Q4', 'previous_period')
    """
    if not re.search(r"\d", text):
        return "_".join(text.lower().split())
    return "..".join(map(_usual_form, re.split(r"\.\.|\bto\b", text)))


def _usual_form(text: str) -> str:
    """Rewrites a typed period in its standard form. Unclear text is returned as typed, so that the error quotes it."""
    words = re.findall(r"[^\W\d_]+|\d+", text.upper().replace("QUARTER", "Q"))
    found = read_label("".join(words) if "Q" in words else "-".join(map(_as_month, words)))
    # The year must have been typed with four digits, since the 25 of "Sep 25" could be a day.
    return str(found.period) if found and found.period and str(found.start.year) in text else text.strip()


def _as_month(word: str) -> str:
    """A month's name or number as two digits. Any other word is kept."""
    for number, name in enumerate(calendar.month_name[1:], start=1):
        if word == str(number) or (len(word) >= _SHORTEST_MONTH_NAME and name.upper().startswith(word)):
            return f"{number:02}"
    return word
