"""A sealed run's pack as it reads today, with the decisions that have been made since its seal."""

from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.decision.memory import EarlierVerdict, SignOff
from drift_tasks.decision.set_aside import SetAside
from drift_tasks.frozen import Frozen
from drift_tasks.record import precedence, series
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import INPUTS, RESULT, SEAL, RunFolder, Seal
from drift_tasks.record.inputs import Inputs
from drift_tasks.reporting.pack import PDF, render_pack


class Hindsight(Frozen):
    """What a run would now be told of earlier periods."""

    last: EarlierVerdict | None
    open_actions: list[EarlierVerdict]


class SinceSealed(Frozen):
    sign_off: SignOff | None = None
    set_aside: SetAside | None = None
    hindsight: Hindsight | None = None  # only where an earlier period has been signed off


def misleading(entry: Entry, entries: list[Entry]) -> SetAside | None:
    """Why the run does not count, unless a later run merely took its place and decided the same."""
    aside = precedence.set_aside(entry, entries)
    if aside and aside.reason == "superseded" and aside.instead and aside.instead.in_force == entry.in_force:
        return None  # so a repeated backfill need not draw every report twice
    return aside


def since_sealed(entry: Entry, entries: list[Entry]) -> SinceSealed:
    hindsight = None
    if entry.counts and any(other.sign_off and other.period < entry.period for other in entries):
        applied = [change for change in entry.recalibrations if change.start not in entry.unapplied]
        memory = series.memory(entries, entry.period, entry.version, applied)
        hindsight = Hindsight(last=memory.last, open_actions=memory.open_actions)
    return SinceSealed(sign_off=entry.sign_off, set_aside=misleading(entry, entries), hindsight=hindsight)


def current_pack(
    folder: RunFolder, since: SinceSealed, branding: Branding | None, *, redraw_in_full: bool = False
) -> tuple[Result, dict[str, bytes]]:
    """The sealed files themselves, unless something has happened that their reader must know."""
    sealed_pack, sealed = folder.pack(), folder.read(RESULT, Result)
    result = sealed
    if since.hindsight and _decisions(since.hindsight) != _decisions(sealed):
        result = sealed.model_copy(update=dict(since.hindsight))
    if result is sealed and not (since.sign_off or since.set_aside or redraw_in_full):
        return result, sealed_pack
    provenance = folder.read(INPUTS, Inputs).provenance(folder.read(SEAL, Seal).versions)
    full = redraw_in_full or PDF in sealed_pack
    pack = render_pack(result, branding, provenance, full=full, sign_off=since.sign_off, set_aside=since.set_aside)
    return result, pack


def _decisions(told: Hindsight | Result) -> tuple[object, ...]:
    return told.last and told.last.sign_off, [(action.period, action.in_force) for action in told.open_actions]
