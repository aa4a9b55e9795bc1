"""The tables of a challenger against the champion, for both the page and the workbook."""

from collections.abc import Sequence

from drift_tasks.reporting.tables import AMOUNT, DEVIANCE, P_VALUE, RATIO, SCORE, SHARE, TEXT, Exhibit
from drift_tasks.reporting.wording import challenger as words
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.double_lift import Patch, Segment

_SEGMENTS_SHOWN = 6  # for each model
_PATCH = {"Share": SHARE, "Actual": AMOUNT, "Champion’s A/E": RATIO, "Challenger’s A/E": RATIO, "z": SCORE}


def sheets(contest: Contest) -> list[Exhibit]:
    return [sides(contest), _tests(contest), _double_lift(contest), moves(contest), _segments(contest.segments, {})]


def sides(contest: Contest) -> Exhibit:
    rows = [
        (role, side.column, side.ae, side.gini, side.deviance, side.rebalanced_deviance)
        for role, side in (("Champion", contest.champion), ("Challenger", contest.challenger))
    ]
    columns = {"Model": TEXT, "Column": TEXT, "A/E": RATIO, "Gini": RATIO, "Deviance": DEVIANCE}
    return Exhibit("Two models", columns | {"Deviance, rebalanced": DEVIANCE}, rows)


def moves(contest: Contest) -> Exhibit:
    rows = [(fmt.move_band(band.above, band.up_to), band.share) for band in contest.moves]
    return Exhibit("Price moves", {"Move": TEXT, "Share": SHARE}, rows)


def clear_wins(contest: Contest, titles: dict[str, str]) -> Exhibit:
    wins = words.wins(contest, "challenger")[:_SEGMENTS_SHOWN] + words.wins(contest, "champion")[:_SEGMENTS_SHOWN]
    return _segments(wins, titles)


def _tests(contest: Contest) -> Exhibit:
    tests = {"Typical error removed": contest.deviance, "Gini gained": contest.gini}
    rows = [(name, each.size, each.low, each.high, each.z, each.p) for name, each in tests.items()]
    columns = {"By the challenger": TEXT, "Size": RATIO, "95% from": RATIO, "95% to": RATIO, "z": SCORE, "p": P_VALUE}
    return Exhibit("Paired tests", columns, rows)


def _double_lift(contest: Contest) -> Exhibit:
    rows = [
        (str(at), band.challenger / band.champion, *_figures(band)) for at, band in enumerate(contest.double_lift, 1)
    ]
    return Exhibit("Double lift", {"Band": TEXT, "Challenger over champion": RATIO} | _PATCH, rows)


def _segments(segments: Sequence[Segment], titles: dict[str, str]) -> Exhibit:
    rows = [(each.winner, titles.get(each.feature, each.feature), each.label, *_figures(each)) for each in segments]
    return Exhibit("Where each wins", {"Better": TEXT, "Feature": TEXT, "Segment": TEXT} | _PATCH, rows)


def _figures(patch: Patch) -> tuple[float, ...]:
    return patch.exposure_share, patch.actual, patch.actual / patch.champion, patch.actual / patch.challenger, patch.z
