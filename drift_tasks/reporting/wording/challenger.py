"""Words the comparison of a challenger model with the champion, which is the model in use."""

from math import log

from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording.terms import Names
from drift_tasks.stats.challenger import Winner
from drift_tasks.stats.contest import Contest, Segment
from drift_tasks.stats.sample import FEWEST_FOR_A_VARIANCE

_SEGMENTS_NAMED = 3
_LARGE_MOVE = 0.1
_HEADLINES = {
    "challenger": "The challenger is the better model.",
    "champion": "The champion is the better model.",
    "too_close": "Too close to call.",
    "too_few": "Too little evidence to compare the two models.",
    "same_prices": "The two models differ in level at most.",
    "implausible": "The two models cannot be compared.",
}


def headline(contest: Contest) -> str:
    return _HEADLINES[contest.winner or contest.undecided or "too_close"]


def in_brief(contest: Contest) -> str:
    """The outcome of the comparison in a sentence or three, for a page with little room."""
    if contest.undecided == "implausible":
        return fmt.sentences(headline(contest), evidence(contest))
    gap = None if contest.undecided in ("too_few", "same_prices") else _gap(contest)
    own_level = f"As it stands, the challenger’s own A/E is {fmt.fixed(contest.challenger.ae)}."
    return fmt.sentences(headline(contest), gap, own_level if contest.winner == "challenger" else None)


def paragraphs(contest: Contest) -> list[str]:
    """The full account of the comparison, for output that has no charts or tables."""
    if contest.undecided == "implausible":
        return [evidence(contest)]
    differ = contest.undecided != "same_prices"
    details = [moves(contest)] if differ else []
    if differ and contest.segments:
        details.append(where(contest, {}))
    return [evidence(contest), levels(contest), *details, cautions(contest)]


def evidence(contest: Contest) -> str:
    if contest.undecided == "implausible":
        return (
            f"{_both_levels(contest)} So large a miss usually means that predictions are on the log scale, lack their "
            "exposure offset or are in other units. Give both on the scale of the outcome."
        )
    if contest.undecided == "too_few":
        return (
            f"Under {FEWEST_FOR_A_VARIANCE} policies have had the outcome, which is too few to show how much it varies."
        )
    if contest.undecided == "same_prices":
        return "Once each is rebalanced they make the same predictions, so a factor turns one into the other."
    needed = f"The paired test gives {fmt.p_is(contest.deviance.p)}, and a winner needs under {contest.alpha:.2g}."
    return fmt.sentences(_gap(contest), needed, _ranking(contest))


def levels(contest: Contest) -> str:
    return f"{_both_levels(contest)} A factor fixes the level of either, so it plays no part in the answer."


def _both_levels(contest: Contest) -> str:
    champion, challenger = (fmt.fixed(side.ae) for side in (contest.champion, contest.challenger))
    return f"The A/E is {champion} for the champion and {challenger} for the challenger."


def moves(contest: Contest) -> str:
    up = sum(band.share for band in contest.moves if band.above is not None and band.above >= _LARGE_MOVE)
    down = sum(band.share for band in contest.moves if band.up_to is not None and band.up_to <= -_LARGE_MOVE)
    return (
        f"At the same overall level, a switch would typically move a rate by {fmt.percent(contest.typical_move)}: "
        f"{fmt.percent(up)} of the book up by more than {fmt.setting(_LARGE_MOVE)}, and {fmt.percent(down)} down. "
        f"As they stand, the challenger’s predictions are {fmt.percent(abs(contest.level_move))} "
        f"{'lower' if contest.level_move < 0 else 'higher'} in all."
    )


def wins(contest: Contest, winner: Winner) -> list[Segment]:
    """The segments that `winner` wins, by how far the models differ there. Ranking by z would favour large segments."""
    won = (each for each in contest.segments if each.winner == winner)
    return sorted(won, key=lambda each: -abs(log(each.challenger / each.champion)))


def where(contest: Contest, titles: dict[str, str]) -> str:
    named = Names(titles=titles)
    for each in contest.segments:
        named.labels.setdefault(each.feature, []).append(each.label)

    def of(winner: Winner) -> str:
        names = [named.segment(each.feature, each.label) for each in wins(contest, winner)]
        return f"The {winner} is clearly better in {fmt.listed(names, _SEGMENTS_NAMED) or 'no segment'}."

    if not any(each.winner for each in contest.segments):
        return f"Neither model is clearly better in any of the {len(contest.segments):,} segments."
    return fmt.sentences(of("challenger"), of("champion"))


def cautions(contest: Contest) -> str:
    return fmt.sentences(
        f"The challenger has scored {fmt.percent(contest.scored_share)} of the exposure, and only that is compared."
        if contest.scored_share < 1
        else None,
        "The most extreme policies were capped for the tests, though not in the tables." if contest.capped else None,
        "The comparison is fair only on rows that neither model was fitted on.",
    )


def _gap(contest: Contest) -> str:
    gap = contest.deviance
    over = f"Over {contest.periods} periods, with" if contest.periods > 1 else "With"
    if gap.low > 0 or gap.high < 0:
        low, high = sorted((abs(gap.low), abs(gap.high)))
        verb = "removes" if gap.size > 0 else "adds"
        return (
            f"{over} both rebalanced, the challenger {verb if contest.winner else f'seems to {verb[:-1]}'} a typical "
            f"error of {fmt.percent(abs(gap.size))} (95% interval {fmt.percent_span(low, high, signed=False)})."
        )
    return (
        f"{over} both rebalanced, the challenger may remove a typical error of up to {fmt.percent(gap.high)}, "
        f"or add one of up to {fmt.percent(-gap.low)}."
    )


def _ranking(contest: Contest) -> str:
    gini = contest.gini
    ends = " to ".join(fmt.fixed(end, signed=True) for end in (gini.low, gini.high))
    return f"Its Gini is {fmt.fixed(gini.size, signed=True)} on the champion’s ({ends})."
