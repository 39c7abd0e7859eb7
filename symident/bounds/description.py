"""The ranges of a query as a document."""

import math
from collections.abc import Sequence

from symident.bounds.records import BoundsRecord, ObservedLaw, Range
from symident.document.blocks import Block, Document, Group, Paragraph, Table
from symident.report import notes

_DIGITS = 4
_BASIS = {
    "linear program": "linear programs, with each bound rechecked in interval arithmetic",
    "branch and bound": "branch and bound, with each bound rechecked in interval arithmetic",
    "formula": "the graph identifies the value, which was computed in floating point",
    "SCIP": "SCIP, whose bound rests on floating point",
}


def describe(result: BoundsRecord) -> Document:
    ranges, law = result.ranges, result.observed_law
    if len(ranges) == 1:
        (only,) = ranges
        headline = _headline(only)
        rows = [["Outer range", _outer(only), "no law that fits lies outside"]]
        rows += [["Attained", _attained(only), "at laws that fit" if only.attained else ""]]
        if only.interval:
            rows += [["95% interval", _interval(only), "allows for sampling error"]]
        table = Table([], rows)
    else:
        headline = "The range of each number, over the laws that fit:"
        columns = {"Outer range": _outer, "Attained": _attained}
        if any(cell.interval for cell in ranges):
            columns["95% interval"] = _interval
        rows = [[cell.query, *(write(cell) for write in columns.values())] for cell in ranges]
        table = Table([["", *columns]], rows)
    lead = notes.paragraphs([*notes.opening(result.notes), _caveat(result), headline])
    document: list[Block] = [lead, table]
    if any(cell.curve for cell in ranges):
        document.append(Group([Paragraph(f"With {result.against} held fixed:"), _curves(ranges)]))
    if law and (law.in_model or not result.timed_out):
        methods = dict.fromkeys(cell.method for cell in ranges)
        document.append(notes.paragraphs([_fit(law), *(_method(m, ranges) for m in methods)]))
    return [*document, notes.paragraphs(notes.closing([*_gaps(result), *result.notes]))]


def _caveat(result: BoundsRecord) -> str:
    """Return what a reader must know before the range, so as not to quote it wrongly."""
    law = result.observed_law
    if result.timed_out:
        return "Time ran out, so the true range may be narrower. Allow more with --timeout."
    if law and law.may_be_refuted:
        return "The data may refute the model. If they do not:"
    if law and law.kind != "exact":
        return "For the model's maximum-likelihood fit, which differs from the counts:"
    return ""


def _headline(only: Range) -> str:
    if only.attained and only.attained[0] == only.attained[1] and math.isinf(only.attained[0]):
        return f"{only.query} is {_number(only.attained[0], _DIGITS)} at every law found."
    if _is_point((only.lower, only.upper), _digits(only)):
        return f"{only.query} is {_number((only.lower + only.upper) / 2, _digits(only))}."
    return f"{only.query} lies in {_outer(only)}."


def _digits(cell: Range) -> int:
    """Give a small number three significant digits, unless it is zero but for rounding."""
    size = max(abs(cell.lower), abs(cell.upper))
    is_zero = size < 1e-7 and cell.lower <= 0 <= cell.upper
    return _DIGITS if is_zero or size >= 1 else max(_DIGITS, 2 - math.floor(math.log10(size)))


def _outer(cell: Range) -> str:
    return _outward((cell.lower, cell.upper), _digits(cell))


def _is_point(ends: tuple[float, float], digits: int) -> bool:
    """Say whether a range is under a hundredth of the last digit shown."""
    return ends[1] - ends[0] < 10.0 ** -(digits + 2) * max(1, min(map(abs, ends)))


def _outward(ends: tuple[float, float], digits: int) -> str:
    """Round a range outward, but not for the last hundredth of a digit: 0.2999999 is 0.3000."""
    shift = 0 if _is_point(ends, digits) else 0.485 * 10.0**-digits
    return _pair((ends[0] - shift, ends[1] + shift), digits)


def _attained(cell: Range) -> str:
    return _pair(cell.attained, _digits(cell)) if cell.attained else "none found"


def _interval(cell: Range) -> str:
    return _outward(cell.interval, _digits(cell)) if cell.interval else "left out"


def _pair(ends: tuple[float, float], digits: int) -> str:
    return f"[{_number(ends[0], digits)}, {_number(ends[1], digits)}]"


def _number(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}" if abs(value) < 1e6 else f"{value:.{_DIGITS}e}"


def _curves(ranges: Sequence[Range]) -> Table:
    curves = [dict(cell.curve) for cell in ranges]
    values = sorted({value for curve in curves for value in curve})
    rows = []
    for value in values[:: 2 if len(values) % 2 else 1]:
        cells = (_outer(curve[value]) if value in curve else "" for curve in curves)
        rows.append([f"{value: z.{_DIGITS}f}", *cells])
    return Table([["Value", *(cell.query for cell in ranges)]], rows)


def _fit(law: ObservedLaw) -> str:
    if not law.in_model:
        fit = "exactly" if law.kind == "exact" else f"with deviance {law.deviance:.4g}"
        text = f"A wider model fits the data {fit}, but no law of this model was found that does. "
        if law.may_be_refuted:
            return text + "The data may refute the model, and the range is then void."
        return text + (
            "That is no evidence against the model: sampling error, or the few states that were "
            "tried for each latent, can explain it. The range is the wider model's."
        )
    if law.kind == "exact":
        return "The model fits the data exactly. The ranges leave out sampling error."
    misfit = "No law of the model fits" if law.misfit_proved else "No law was found that fits"
    starts = f"{law.starts} starts" if law.starts > 1 else f"{law.starts} start"
    text = (
        f"{misfit} the data exactly, so the maximum-likelihood observed law is used (deviance "
        f"{law.deviance:.4g}; no cell's probability moves by more than {law.largest_change:.2g}). "
        f"It is the best of {starts}, in floating point. "
        "The ranges leave out sampling error."
    )
    if law.on_boundary:
        text += " The fit is on the model's boundary, which can narrow a range to a point."
    return text


def _method(method: str, ranges: Sequence[Range]) -> str:
    cells = [cell for cell in ranges if cell.method == method]
    which = f" for {', '.join(cell.query for cell in cells)}" if len(cells) < len(ranges) else ""
    text = f"Method{which}: {_BASIS[method]}."
    if method == "SCIP":
        proved = ", ".join(_outward(cell.proved, _digits(cell)) for cell in cells)
        text += f" Proved without it: {proved}."
    return text


def _gaps(result: BoundsRecord) -> list[str]:
    if result.timed_out:
        return []
    unclosed = [cell for cell in result.ranges if not cell.closed]
    if any(cell.attained and cell.attained[0] < math.inf for cell in unclosed):
        return ["The two ranges did not meet. The true ends lie between them."]
    return []
