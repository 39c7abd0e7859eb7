"""The ranges of a query as plain text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from symident.report import notes
from symident.report.text import columns, wrap

if TYPE_CHECKING:
    from symident.bounds.results import Bounds, ObservedLaw, Range

_DIGITS = 4
_BASIS = {
    "linear program": "linear programs, with each bound rechecked in interval arithmetic",
    "branch and bound": "branch and bound, with each bound rechecked in interval arithmetic",
    "formula": "the graph identifies the value, which was computed in floating point",
    "SCIP": "SCIP, whose bound rests on floating point",
}


def describe(result: "Bounds", width: int = 80) -> str:
    ranges, lines = result.ranges, []

    def paragraph(text: str, gap: bool = True) -> None:
        lines.extend([""] * gap + wrap(text, width))

    for sentence in notes.opening(result.notes):
        paragraph(sentence, gap=False)
    if caveat := _caveat(result):
        lines += wrap(caveat, width)
    if len(ranges) == 1:
        (only,) = ranges
        paragraph(_headline(only), gap=False)
        rows = [["Outer range", _outer(only), "no law that fits lies outside"]]
        rows += [["Attained", _attained(only), "at laws that fit" if only.attained else ""]]
    else:
        paragraph("The range of each number, over the laws that fit:", gap=False)
        rows = [["", "Outer range", "Attained"]]
        rows += [[own.query, _outer(own), _attained(own)] for own in ranges]
    lines += ["", *columns(rows)]
    if any(own.curve for own in ranges):
        paragraph(f"With {result.against} held fixed:")
        lines += columns(_curves(result))
    if result.observed_law and (result.observed_law.in_model or not result.timed_out):
        paragraph(_fit(result.observed_law))
        for method in dict.fromkeys(own.method for own in ranges):
            paragraph(_method(method, ranges), gap=False)
    for k, note in enumerate(notes.closing([*_gaps(result), *result.notes])):
        paragraph(note, gap=not k)
    return "\n".join(lines)


def _caveat(result: "Bounds") -> str:
    """Return what a reader must know before the range, so as not to quote it wrongly."""
    law = result.observed_law
    if result.timed_out:
        return "Time ran out, so the true range may be narrower. Allow more with --timeout."
    if law and not law.in_model:
        return "The data may refute the model. If they do not:"
    if law and law.kind != "exact":
        return "For the model's maximum-likelihood fit, which differs from the counts:"
    return ""


def _headline(only: "Range") -> str:
    if only.attained and only.attained[0] == only.attained[1] and math.isinf(only.attained[0]):
        return f"{only.query} is {_number(only.attained[0], _DIGITS)} at every law found."
    if _is_point((only.lower, only.upper), _digits(only)):
        return f"{only.query} is {_number((only.lower + only.upper) / 2, _digits(only))}."
    return f"{only.query} lies in {_outer(only)}."


def _digits(own: "Range") -> int:
    """Give a small number three significant digits, unless it is zero but for rounding."""
    size = max(abs(own.lower), abs(own.upper))
    is_zero = size < 1e-7 and own.lower <= 0 <= own.upper
    return _DIGITS if is_zero or size >= 1 else max(_DIGITS, 2 - math.floor(math.log10(size)))


def _outer(own: "Range") -> str:
    return _outward((own.lower, own.upper), _digits(own))


def _is_point(ends: tuple[float, float], digits: int) -> bool:
    """Say whether a range is under a hundredth of the last digit shown."""
    return ends[1] - ends[0] < 10.0 ** -(digits + 2) * max(1, min(map(abs, ends)))


def _outward(ends: tuple[float, float], digits: int) -> str:
    """Round a range outward, but not for the last hundredth of a digit: 0.2999999 is 0.3000."""
    shift = 0 if _is_point(ends, digits) else 0.485 * 10.0**-digits
    return _pair((ends[0] - shift, ends[1] + shift), digits)


def _attained(own: "Range") -> str:
    return _pair(own.attained, _digits(own)) if own.attained else "none found"


def _pair(ends: tuple[float, float], digits: int) -> str:
    return f"[{_number(ends[0], digits)}, {_number(ends[1], digits)}]"


def _number(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}" if abs(value) < 1e6 else f"{value:.{_DIGITS}e}"


def _curves(result: "Bounds") -> list[list[str]]:
    curves = [dict(own.curve) for own in result.ranges]
    values = sorted({value for curve in curves for value in curve})
    rows = [["Value", *(own.query for own in result.ranges)]]
    for value in values[:: 2 if len(values) % 2 else 1]:
        cells = (_outer(curve[value]) if value in curve else "" for curve in curves)
        rows.append([f"{value: z.{_DIGITS}f}", *cells])
    return rows


def _fit(law: "ObservedLaw") -> str:
    if not law.in_model:
        fit = "exactly" if law.kind == "exact" else f"with deviance {law.deviance:.4g}"
        return (
            f"The model's independences fit the data {fit}, but no law of its latents was found "
            "that does. The data may refute the model, and the range is then void."
        )
    if law.kind == "exact":
        return "The model fits the data exactly. The ranges leave out sampling error."
    misfit = "No law of the model fits" if law.misfit_proved else "No law was found that fits"
    text = (
        f"{misfit} the data exactly, so the maximum-likelihood observed law is used (deviance "
        f"{law.deviance:.4g}; no cell's probability moves by more than {law.largest_change:.2g}). "
        f"It is the best of {law.starts} start{'s' * (law.starts > 1)}, in floating point. "
        "The ranges leave out sampling error."
    )
    if law.on_boundary:
        text += " The fit has a probability of 0 or 1, which can narrow a range to a point."
    return text


def _method(method: str, ranges: Sequence["Range"]) -> str:
    own = [r for r in ranges if r.method == method]
    which = f" for {', '.join(r.query for r in own)}" * (len(own) < len(ranges))
    text = f"Method{which}: {_BASIS[method]}."
    if method == "SCIP":
        proved = ", ".join(_outward(r.proved, _digits(r)) for r in own)
        text += f" Proved without it: {proved}."
    return text


def _gaps(result: "Bounds") -> list[str]:
    if result.timed_out:
        return []
    if any(own.attained and not own.closed and own.attained[0] < math.inf for own in result.ranges):
        return ["The two ranges did not meet. The true ends lie between them."]
    return []
