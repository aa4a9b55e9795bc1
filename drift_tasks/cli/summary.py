"""A result for the terminal, in the report's own words."""

from drift_tasks.assessment.result import Result
from drift_tasks.cli.terminal import paragraph, say, styled, verdict_text
from drift_tasks.reporting.wording import basis, summary


def show_verdict(result: Result) -> None:
    windows = f"  {result.windows['monitor'].label} against {result.windows['reference'].label}  "
    say(styled(result.run.model, "bold"), windows, verdict_text(result.verdict))
    paragraph(summary.headline(result))


def show_result(result: Result) -> None:
    show_verdict(result)
    for words in (summary.evidence(result), basis.maturity(result), summary.action(result)):
        say()
        paragraph(words)
    if watch := summary.watch_list(result):
        say("\n  Watch list:")
        for item in watch:
            paragraph(item, bullet="- ")
    say()
