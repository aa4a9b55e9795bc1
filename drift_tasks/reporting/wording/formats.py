"""Figures, dates and users' names as a reader should see them."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from math import floor, log10

NOTHING = "–"
NAME_LENGTH = 60
_SMALLEST_PLAIN = 1e-4  # below it, a power of ten is easier to read than a row of zeros
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

# Control characters, and the marks that would reverse the direction of the text after a name.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def name(text: str, limit: int = NAME_LENGTH, among: Iterable[str] = ()) -> str:
    """A user's text on one line, shortened in the middle, since long names tend to differ at their ends.

    If the short form would match that of another name in `among`, the part in which they differ is kept.
    """
    line = _UNPRINTABLE.sub(" ", text).strip() or "(blank)"
    if len(line) <= limit:
        return line
    short = f"{line[: limit - limit // 3 - 1]}…{line[-(limit // 3) :]}"
    twins = [name(other, len(other)) for other in among if other != text and name(other, limit) == short]
    if not twins:
        return short
    alike_from_start = _shared_start([line, *twins])
    alike_from_end = _shared_start([each[::-1] for each in (line, *twins)])
    start = max(alike_from_start - limit // 4, limit // 3)
    end = max(len(line) - alike_from_end, alike_from_start) + limit // 4
    gap_before, gap_after = "…" if start > limit // 3 else "", "…" if end < len(line) else ""
    return f"{line[: limit // 3]}{gap_before}{line[start:end]}{gap_after}"


def _shared_start(texts: Sequence[str]) -> int:
    differing = (at for at, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1)
    return next(differing, min(map(len, texts)))


def fixed(value: float, places: int = 3, *, signed: bool = False) -> str:
    text = f"{abs(value):,.{places}f}"
    if not text.strip("0."):
        return text
    return f"−{text}" if value < 0 else f"+{text}" if signed else text


def count(value: float, *, signed: bool = False) -> str:
    """A whole number, except that a fractional value under 10 keeps a decimal, so that 0.4 does not read as 0."""
    return fixed(value, 1 if abs(value) < 10 and round(value, 1) % 1 else 0, signed=signed)


def significant(value: float, digits: int = 3) -> str:
    if abs(value) < 1e-12:
        return "0"
    if abs(value) < _SMALLEST_PLAIN:
        figure, power = f"{value:.1e}".split("e")
        return f"{figure.replace('-', '−')}×10{str(int(power)).translate(_RAISED)}"
    return fixed(value, max(digits - 1 - floor(log10(abs(float(f"{value:.{digits}g}")))), 0))


def percent(share: float, *, signed: bool = False) -> str:
    """A whole percentage, with one decimal under 10% and between 99% and 100%, where the decimal matters."""
    if 0 < share < 0.0005 and not signed:
        return "<0.1%"
    if not share:
        return "0%"
    fine = abs(share) < 0.0995 or 0.99 < share < 0.9995
    return fixed(100 * share, 1 if fine else 0, signed=signed) + "%"


def yearly(rate: float) -> str:
    return f"{percent(rate, signed=True)} a year"


def setting(share: float) -> str:
    """A configured share, with the digits it was given."""
    return f"{100 * share:.6g}%"


def money(value: float, currency: str, *, signed: bool = False) -> str:
    size, rounded = abs(value), float(f"{abs(value):.3g}")
    figure = fixed(size, 0 if size >= 100 or size % 1 == 0 else 2)
    for least, scale, suffix in ((1e5, 1e3, "k"), (1e6, 1e6, "m"), (1e9, 1e9, "bn")):
        if rounded >= least:
            figure = significant(size / scale) + suffix
    symbol = name(currency, 8) if currency else ""
    sign = "−" if value < 0 else "+" if signed else ""
    return f"{sign}{symbol}{' ' if symbol[-1:].isalpha() else ''}{figure}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else "> 0.99" if p > 0.99 else fixed(p, 3 if p < 0.1 else 2)


def p_is(p: float) -> str:
    figure = p_value(p)
    return f"p {figure}" if figure[0] in "<>" else f"p = {figure}"


def unbroken(text: str) -> str:
    """Uses non-breaking spaces, so that no line ends in the middle of "p = 0.03"."""
    return text.replace(" = ", "\u00a0=\u00a0").replace("p < ", "p\u00a0<\u00a0")


def span(low: float, high: float, places: int = 3) -> str:
    return f"{fixed(low, places)} to {fixed(high, places)}"


def percent_span(low: float, high: float, *, signed: bool = True) -> str:
    return f"{percent(low, signed=signed)} to {percent(high, signed=signed)}"


def move_band(above: float | None, up_to: float | None) -> str:
    """A band of price moves, either end of which may be open."""
    if above is not None and up_to is not None:
        return percent_span(above, up_to)
    if above is not None:
        return f"Over {percent(above, signed=True)}"
    return "Any" if up_to is None else f"{percent(up_to, signed=True)} or lower"


def day(when: date) -> str:
    return f"{when.day} {when:%B %Y}"


def listed(items: Sequence[str], limit: int = 3, joined: str = "and") -> str:
    shown = [*items[:limit], f"{len(items) - limit:,} more"] if len(items) > limit else list(items)
    return f" {joined} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
