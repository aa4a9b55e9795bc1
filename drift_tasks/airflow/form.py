"""The form that Airflow shows for a manual trigger, worded for one model.

No field has a validation pattern, since Airflow's error would only quote the regex. The run gives a clearer error.
"""

from airflow.sdk import Param

from drift_tasks.config.salvage import Outline
from drift_tasks.periods import Frequency

_PERIODS: dict[Frequency, tuple[str, str]] = {
    "monthly": ("month", "2025-09 or Sep 2025"),
    "quarterly": ("quarter", "2025Q3 or Q3 2025"),
    "yearly": ("year", "2025"),
}


def trigger_form(outline: Outline) -> dict[str, Param]:
    schedule = outline.schedule
    noun, examples = _PERIODS[schedule.frequency]
    usual_reference = f": {outline.reference.replace('_', ' ')}" if outline.reference else ""
    optional = ["null", "string"]
    return {
        "period": Param(
            None,
            type=optional,
            title="Period",
            description=f"A {noun}, such as {examples}. Leave it empty for the latest {noun} that is due, "
            f"which is about {schedule.lag_days} days after it ends.",
        ),
        "reference": Param(
            None,
            type=optional,
            title="Reference",
            description=f"What to compare with in this run. Leave it empty for the model's own{usual_reference}.",
        ),
        "as_at": Param(
            None,
            type=optional,
            format="date",
            title="Claims as at",
            description="Count claims reported by this day. Leave it empty for the run's date.",
        ),
        "mode": Param(
            schedule.mode, enum=["routine", "governance"], type="string", title="Mode", description=_modes(outline)
        ),
        "send": Param(True, type="boolean", title="Send", description=_sending(outline)),
        "send_trial": Param(
            False,
            type="boolean",
            title="Send a trial too",
            description=f"A run with another reference, or of a period that is not a {noun}, is a trial. "
            "It is sent only if this is on too.",
        ),
    }


def _modes(outline: Outline) -> str:
    email = outline.contacts.email
    governance = "Governance makes the full pack, with its PDF"
    if email and email.escalate_to:
        governance += f", and always mails {', '.join(email.escalate_to)} too"
    if outline.schedule.approval:
        governance += ". It waits for approval before the committee is mailed"
    routine = "the full pack too" if outline.contacts.report.always_full else "a short report"
    return f"{governance}. Routine makes {routine}."


def _sending(outline: Outline) -> str:
    email = outline.contacts.email
    if not email:
        return "Publish the verdict to other DAGs. No mail is configured."
    return (
        f"Mail {', '.join(email.to)}, and publish the verdict to other DAGs. When off, nobody is mailed, even of a "
        "failure. A backfill mails only the model's owner, of a failure or of no verdict."
    )
