"""Messages name settings by their keys. For `drift compare`, each is renamed to the option that sets it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from drift_tasks.errors import InputError

RENAMED = {
    "predicted_is": "--predicted-is",
    "missing_actual": "--missing-actual",
    "tweedie_power": "--tweedie-power",
    "columns.claim_count": "--claim-count",
    "columns.policy_id": "--policy-id",
    "large_losses.cap": "--cap",
    "large_losses": "--cap",
    "development.pattern": "--pattern",
    "development.reported": "--reported",
    "development.period_months": "--period-months",
    "development.incremental": "--incremental",
    "resamples.routine": "--resamples",
    "resamples.governance": "--resamples",
    "the decimal option": "--decimal",
    "the delimiter option": "--delimiter",
    "the encoding option": "--encoding",
    "the sheet option": "--sheet",
    "the date_order option": "--date-order",
    "the as-at date": "--as-at, the date",
    "the periods, or a date column": "--periods or --date",
    "the reported shares will do": "--reported will do",
    "The call to assess": "This comparison",
}
# What stands in quotes is the user's own text, such as a column's name, and so is a file's name.
_NAMES = re.compile(
    rf"(?<!\w)'[^'\n]*'|(?<![\w./-])({'|'.join(map(re.escape, RENAMED))})(?:\.[\w.]+(?=:))?(?![\w-]|\.\w)"
)


@contextmanager
def naming_options() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        lines = _NAMES.sub(lambda found: RENAMED.get(found[1], found[0]), str(error)).splitlines()
        raise InputError("\n".join(dict.fromkeys(lines))) from None
