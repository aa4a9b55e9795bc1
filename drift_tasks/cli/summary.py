"""A result for the terminal, in the report's own words."""

from drift_tasks.assessment.result import Result
from drift_tasks.cli.terminal import paragraph, say, styled, verdict_text
from drift_tasks.reporting.wording import asks, assumptions, diagnosis, model_history, page_one, terms


def show_verdict(result: Result) -> None:
    _show_headline(result)
    for words in (*model_history.lines(result), *model_history.effects(result)):
        paragraph(words)


def show_result(result: Result) -> None:
    _show_headline(result)
    for heading, lines in page_one.sections(result).items():
        say(styled(f"\n  {heading}", "bold"))
        for label, text in lines:
            paragraph(f"{label}: {text}" if label else text, bullet="- " if label else "")
    for words in (assumptions.maturity(result), asks.action(result)):
        say()
        paragraph(words)
    say()


def _show_headline(result: Result) -> None:
    against = f"against {result.windows['reference'].label}" if terms.has_reference(result) else "with no reference"
    windows = f"  {terms.reviewed(result) if result.run.too_young else result.windows['monitor'].label} {against}  "
    say(styled(result.run.model, "bold"), windows, verdict_text(result.verdict))
    paragraph(diagnosis.headline(result))
