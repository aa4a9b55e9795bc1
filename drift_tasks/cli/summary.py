"""A result for the terminal, in the report's own words."""

from drift_tasks.assessment.result import Result
from drift_tasks.cli.terminal import paragraph, say, styled, verdict_text
from drift_tasks.reporting.wording import challenger, gain, grounds, life, summary


def show_verdict(result: Result) -> None:
    monitor = result.windows["monitor"]
    against = "with no reference" if monitor.is_own_reference else f"against {result.windows['reference'].label}"
    windows = f"  {monitor.label} {against}  "
    say(styled(result.run.model, "bold"), windows, verdict_text(result.verdict))
    for words in (summary.headline(result), *life.lines(result)):
        paragraph(words)


def show_result(result: Result) -> None:
    show_verdict(result)
    prospects = (
        gain.in_brief(result),
        gain.outlook(result),
        challenger.in_brief(result.challenger) if result.challenger else None,
    )
    for words in filter(None, (summary.evidence(result), grounds.maturity(result), *prospects, summary.action(result))):
        say()
        paragraph(words)
    if watch := summary.watch_list(result):
        say("\n  Watch list:")
        for item in watch:
            paragraph(item, bullet="- ")
    say()
