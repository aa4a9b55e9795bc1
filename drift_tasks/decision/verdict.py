"""The four verdicts. Airflow needs their names to parse the DAG, which must import no numerical library."""

from typing import Literal

Verdict = Literal["OK", "RECALIBRATE", "REFIT", "NO_VERDICT"]
