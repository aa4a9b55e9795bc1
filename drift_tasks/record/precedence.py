"""Decides which of a period's runs counts, that is, gives the period's official verdict.

A rerun replaces the run before, unless `_reason_to_set_aside` objects, as to older claims data or weaker checks.
"""

from collections import defaultdict
from collections.abc import Mapping

from drift_tasks.decision.advice import Reason
from drift_tasks.decision.agenda import SAME_FACTOR
from drift_tasks.decision.review import SignOff
from drift_tasks.record.entry import Checks, Entry

_GRAVITY = {"OK": 0, "RECALIBRATE": 1, "REFIT": 2}
_NO_SAY_IN_A_VERDICT = ("watch_alpha", "psi_moderate", "psi_substantial", "max_age_months")
_SAME_BOOK = 0.95  # a rerun with under this share of the rows is of a smaller book; late cancellations remove fewer

SignOffs = Mapping[str, list[SignOff]]  # by the id of the run that was signed


def settle(entries: list[Entry], signed: SignOffs) -> list[Entry]:
    """One model's runs in the order they were made, each with its sign-offs and whether it counts."""
    entries = sorted(entries, key=lambda entry: (entry.extracted_at, entry.run_id))
    by_period = defaultdict(list)
    for entry in entries:
        by_period[entry.version, entry.period].append(entry)
    settled = {run.run_id: run for runs in by_period.values() for run in _settle_period(runs, signed)}
    return [settled[entry.run_id] for entry in entries]


def weakness(run: Checks, other: Checks) -> Reason | None:
    """The way in which `run`'s settings could find less drift than `other`'s, or None if there is none."""
    if set(other.features) - set(run.features):
        return "fewer_features"
    shared = run.thresholds.keys() & other.thresholds.keys()
    if any(_is_looser(name, run.thresholds[name], other.thresholds[name]) for name in shared):
        return "looser_thresholds"
    if other.allowances is not None and not (run.allowances or {}).items() <= other.allowances.items():
        return "other_allowances"
    return None


def _settle_period(runs: list[Entry], signed: SignOffs) -> list[Entry]:
    counted: list[Entry] = []
    aside: list[Entry] = []
    for made in runs:
        # `held` is the run to be replaced. A NO_VERDICT is passed over, unless it was escalated or signed.
        held = next((each for each in reversed(counted) if _decided_something(each)), None)
        sign_offs = [each for other in runs if other.digest == made.digest for each in signed.get(other.run_id, [])]
        lapsed = held and held.lapsed
        # The rerun is compared with the run that was signed, so that small changes cannot add up unnoticed.
        if held and held.sign_off:
            if _decision_holds(held.sign_off, _as_signed(held, runs, signed), made):
                sign_offs += [each for each in held.sign_offs if each not in sign_offs]
            elif held.is_signed:
                lapsed = held.sign_off
        sign_offs.sort(key=lambda each: each.at)
        run = made.model_copy(update={"sign_offs": sign_offs, "lapsed": None if sign_offs else lapsed})
        if (as_signed := _as_signed(run, runs, signed)).digest != run.digest:
            run = run.model_copy(update={"signed_for": as_signed.review.to_apply})
        chosen = run.sign_off in signed.get(run.run_id, []) and _has_the_last_word(run, held)
        reason = None if chosen else _reason_to_set_aside(run, held)
        if not (reason or chosen) and counted and _predates_a_fault(run, counted[-1]):
            reason = "older_claims"
        if reason:
            aside.append(run.model_copy(update={"set_aside": reason}))
        else:
            counted.append(run)
    successors = [*(run.run_id for run in counted[1:]), None]
    current = counted[-1].run_id if counted else None
    return [
        *(run.model_copy(update={"superseded_by": later}) for run, later in zip(counted, successors, strict=False)),
        *(run.model_copy(update={"superseded_by": current}) for run in aside),
    ]


def _as_signed(run: Entry, runs: list[Entry], signed: SignOffs) -> Entry:
    """The run on which this one's sign-off was given."""
    first = next((each for each in runs if run.sign_off in signed.get(each.run_id, [])), run)
    return first.model_copy(update={"sign_offs": run.sign_offs})


def _decided_something(run: Entry) -> bool:
    return run.in_force != "NO_VERDICT" or run.escalate or run.is_signed


def _predates_a_fault(run: Entry, latest: Entry) -> bool:
    """Whether the run's claims end before those of `latest`, whose data were faulty. Going back only hides a fault."""
    return latest.found_faults and (run.known_to or run.as_at) < (latest.known_to or latest.as_at)


def _has_the_last_word(run: Entry, held: Entry | None) -> bool:
    """Whether a person signed `run`, and nobody has since signed `held`, the run that it would replace."""
    if not (run.is_signed and run.sign_off):
        return False
    return not (held and held.is_signed and held.sign_off and held.sign_off.at > run.sign_off.at)


def _reason_to_set_aside(run: Entry, held: Entry | None) -> Reason | None:
    if run.reference_overridden:
        return "trial_reference"
    if held is None:
        return None
    if (run.known_to or run.as_at, run.as_at) < (held.known_to or held.as_at, held.as_at):
        return "older_claims"
    calls_for_action = held.in_force in ("RECALIBRATE", "REFIT")
    if not (held.is_signed or calls_for_action):
        return None
    if run.verdict == "NO_VERDICT":
        return None if held.in_force == "NO_VERDICT" else "no_verdict"
    if run.send_off and run.lapsed and held.is_signed:
        return "not_sent"
    if not held.is_signed and _GRAVITY[run.verdict] > _GRAVITY[held.in_force]:
        return None
    if run.reference != held.reference:
        return "other_reference"
    return weakness(run.checks, held.checks) or ("smaller_book" if run.rows < _SAME_BOOK * held.rows else None)


def _decision_holds(sign_off: SignOff, signed: Entry, rerun: Entry) -> bool:
    """Whether the rerun's evidence is materially the same as that on which the person decided."""
    if rerun.verdict != signed.verdict:
        # An override to a graver verdict still holds if the pipeline's own verdict has now moved towards it.
        verdicts = (signed.verdict, rerun.verdict, sign_off.verdict or "NO_VERDICT")
        then, now, decided = (_GRAVITY.get(verdict, -1) for verdict in verdicts)
        return 0 <= then < now <= decided and (now < decided or not sign_off.factor)
    if signed.causes and rerun.causes and set(signed.causes).isdisjoint(rerun.causes):
        return False
    if sign_off.verdict not in (None, "REFIT") and _has_a_new_fault(signed, rerun):
        return False  # the override would accept the new fault as normal, although nobody has seen it
    if sign_off.verdict == "REFIT" or rerun.verdict == "REFIT":
        return True  # the decision on the refit holds; any different interim changes go back to the committee
    then_asked, now_asked = signed.sealed_review.changes, rerun.sealed_review.changes
    return all(
        abs(new.factor / old.factor - 1) < SAME_FACTOR and abs((new.trend or 0) - (old.trend or 0)) < SAME_FACTOR
        for old, new in zip(then_asked, now_asked, strict=False)
    )


def _has_a_new_fault(signed: Entry, rerun: Entry) -> bool:
    """Whether the rerun both blames a feature and proposes a loading on it, where the signed run did neither.

    A finding alone may be the knock-on effect of an old fault, and a loading alone may be noise.
    """
    then, now = (
        {name for change in entry.sealed_review.changes for name in change.where or {}} for entry in (signed, rerun)
    )
    return bool(now.intersection(rerun.causes) - then.union(signed.causes))


def _is_looser(name: str, value: float, other: float) -> bool:
    """Whether `value` is more lenient than `other`: smaller for an alpha or a `min_` limit, and otherwise larger."""
    if name in _NO_SAY_IN_A_VERDICT:
        return False
    return value < other if name.endswith("alpha") or name.startswith("min_") else value > other
