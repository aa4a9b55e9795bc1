"""The form that Airflow shows for a manual trigger."""

from airflow.sdk import Param

from drift_tasks.config.schedule import Schedule


def trigger_form(schedule: Schedule) -> dict[str, Param]:
    optional = ["null", "string"]
    return {
        "period": Param(
            None,
            type=optional,
            pattern=r"^\d{4}(-?[Qq][1-4]|-(0[1-9]|1[0-2]))?$",
            title="Period",
            description="2025Q3, 2025-09 or 2025. Leave it empty for the latest period that is due.",
        ),
        "reference": Param(
            None, type=optional, title="Reference", description="A period to compare with, for this run only."
        ),
        "as_at": Param(
            None,
            type=optional,
            format="date",
            title="Claims as at",
            description="Count claims reported by this day. Leave it empty for the run's date.",
        ),
        "mode": Param(schedule.mode, enum=["routine", "governance"], type="string", title="Mode"),
        "send": Param(
            True,
            type="boolean",
            title="Send",
            description="Mail the committee and publish the verdict's asset. A backfill never does.",
        ),
    }
