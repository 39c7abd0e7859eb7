"""Models, results and suggestions as HTML, for a notebook's cell or for a page that stands alone.

There is no script, and nothing is fetched: the graph is inline SVG and the mathematics is MathML.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from symident.errors import LimitError
from symident.model.document import from_document
from symident.model.names import listing
from symident.model.spec import Spec
from symident.model.writing import bidirected, is_conventional, to_toml
from symident.report import mathml, notes, pictures, text
from symident.report import suggestions as words
from symident.report.diagram import lay_out
from symident.results import Counterexample, Result, Verdict
from symident.suggest.results import LevelTable, Suggestion, Suggestions

_SHOWN = 14
"""A list or a table that is longer than this starts folded."""
_STYLE = """\
.symident{line-height:1.45;max-width:58em}
.symident p{margin:.5em 0}
.symident .picture,.symident .line{overflow-x:auto;overflow-y:hidden}
.symident .picture svg{max-width:none}
.symident .line{padding:.35em 0 .35em 1.2em}
.symident math{font-size:1.08em}
.symident .tag{padding:.1em .55em;border-radius:1em;background:#e4e4e4;color:#222}
.symident td .tag{white-space:nowrap}
.symident .identified{background:#bfe6cf}
.symident .generic{background:#d9efe1}
.symident .conditional{background:#d8e6f7}
.symident .local{background:#fbe9b7}
.symident .not-identified{background:#f9d4bf}
.symident .tables{display:flex;flex-wrap:wrap;gap:.5em 2.5em;align-items:flex-start}
.symident table{border-collapse:collapse;margin:.4em 0;table-layout:auto}
.symident table td,.symident table th{text-align:left;vertical-align:baseline;padding:.25em .7em}
.symident th{border-bottom:1px solid #888}
.symident summary{cursor:pointer;opacity:.75}
.symident pre{overflow-x:auto;padding:.6em;background:#8881}
"""
_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body{{font-family:system-ui,sans-serif;color:#222;background:#fff;margin:2em auto;padding:0 1em}}
h2{{border-top:1px solid #ccc;padding-top:.8em;margin-top:1.4em}}
{style}</style>
</head>
<body class="symident">
<h1>{title}</h1>
{body}
</body>
</html>
"""


def page(spec: Spec, answers: Sequence[Suggestions], obstruction: Mapping[str, str] | None) -> str:
    """Return the report: the model, and for each query its verdict, evidence and suggestions."""
    parts = [*map(_paragraph, notes.opening(spec.notes))]
    parts += [model(spec, obstruction), _folded("The model file", _code(to_toml(spec)))]
    for answer in answers:
        subject = answer.result.subject
        whole = answer.result.query.lower() in ("target", "full", "parameters")
        parts.append(f"<h2>{escape(subject[0].upper() + subject[1:] if whole else subject)}</h2>")
        parts.append(result(answer.result))
        if not answer.result.settled:
            parts += ["<h3>Suggestions: what would fix it?</h3>", suggestions(answer)]
    title = escape(spec.title or "Identification report")
    return _PAGE.format(title=title, style=_STYLE, body="\n".join(parts))


def cell(body: str) -> str:
    """Wrap a fragment for a notebook, whose MathJax is told to leave users' text alone."""
    return (
        f'<div class="symident tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{body}</div>'
    )


def model(spec: Spec, obstruction: Mapping[str, str] | None = None) -> str:
    arcs, rows = bidirected(spec), []
    for name, node in spec.nodes.items():
        if node.family:
            space = mathml.expression(node.family) if "~" not in node.family else None
            rows.append([escape(name), space or escape(node.family)])
        elif node.role != "indicator" and name not in arcs:
            count = f"{len(node.levels)} levels: {listing(node.levels, 12)}" * bool(node.levels)
            space = "continuous" if spec.is_continuous(name) else "any"
            rows.append([escape(name), escape(count or space)])
        if node.role == "indicator" and not is_conventional(node):
            verb = "are" if node.indicates[1:] else "is"
            hidden = f"{listing(node.indicates, len(node.indicates))} {verb}"
            rows.append([escape(name), escape(f"{node.seen} when {hidden} seen")])
    known = _paragraph(f"Known: {'; '.join(spec.known)}.") * bool(spec.known)
    monotone = _paragraph(f"Monotone dropout: {', '.join(spec.monotone)}.") * bool(spec.monotone)
    return _picture(spec, obstruction) + _table(["node", "values"], rows) + monotone + known


def pictured(found: Result) -> str:
    """Return the graph that a result holds, with its obstruction marked."""
    return _picture(from_document(found.model), found.obstruction) if found.model else ""


def verdict(found: Result) -> str:
    word, _, rest = text.headline(found).partition(":")
    opening = "".join(map(_paragraph, notes.opening(found.notes)))
    tag = f'<strong class="tag {found.verdict}">{escape(word)}</strong>'
    return f"{opening}<p>{tag}{escape(rest)}</p>"


def result(found: Result) -> str:
    parts = [verdict(found), _paragraph(" ".join(text.summary(found)))]
    if found.formula is not None:
        parts.append(_lines("Conditions:", map(escape, found.conditions)))
        parts.append(_lines("Formula:", mathml.formula(found)))
    if found.counterexample is not None:
        parts.append(_pair(found.counterexample, found.using))
    parts.append(_lines("Determined:", map(mathml.sentence, found.combinations)))
    if errors := (found.at_values or {}).get("standard_errors"):
        units = f"standard error from {(found.at_values or {})['sample_size']:,} units"
        parts.append(_table(["", units], [[escape(k), f"{v:g}"] for k, v in errors.items()]))
    parts.append(_lines("The data can test:", map(escape, found.testable)))
    return "\n".join(filter(None, [*parts, *map(_paragraph, notes.closing(found.notes))]))


def suggestions(answer: Suggestions) -> str:
    parts = [_paragraph(words.outcome(answer))]
    if answer.result.settled:
        parts.append(_lines("", map(escape, answer.result.conditions)))
    for title, settled in ((words.WORKS, True), (words.LOCAL, False)):
        if rows := [_suggestion(found) for found in answer if found.result.settled == settled]:
            parts += [_paragraph(title), f"<table>{''.join(rows)}</table>"]
    if groups := words.standing(answer):
        rows = [
            _row([_tag(found), ", ".join(map(mathml.sentence, texts))])
            for found, texts in groups.items()
        ]
        parts += [_paragraph(words.STANDING), f"<table>{''.join(rows)}</table>"]
    return "\n".join(filter(None, [*parts, *map(_paragraph, notes.closing(answer.notes))]))


def level_table(table: LevelTable) -> str:
    heading, *rows = words.grid(table, 160)
    cells = [[_tag(x) if isinstance(x, Verdict) else escape(x) for x in row] for row in rows]
    remarks = "".join(map(_paragraph, words.table_remarks(table)))
    return _paragraph(words.table_title(table)) + _table(heading, cells, len(cells)) + remarks


def _picture(spec: Spec, obstruction: Mapping[str, str] | None) -> str:
    try:
        return f'<div class="picture">{pictures.svg(lay_out(spec, obstruction))}</div>'
    except LimitError as error:
        return _paragraph(f"The graph is too large to show. {error}")


def _pair(pair: Counterexample, using: str | None) -> str:
    def exact(value: object) -> str:
        written = text.number(value)
        formula = mathml.expression(written) if any(map(str.isalpha, written)) else None
        return formula or escape(written)

    names, differing = text.pair_entries(pair)
    entries = [
        [escape(n), exact(pair.first[n]), exact(pair.second[n]) if n in differing else "same"]
        for n in names
    ]
    if len(names) > _SHOWN:
        entries.sort(key=lambda row: row[2] == "same")
    values = [[escape(label), *map(exact, both)] for label, both in pair.values.items()]
    observed = [[escape(label), exact(value)] for label, value in pair.observed.items()]
    tables = [
        _table(["the query", "first", "second"], values),
        _table(["entry", "first", "second"], entries),
        _table(["observed law", "both"], observed),
    ]
    title = _paragraph(f"Counterexample. {text.pair_title(pair, using)}")
    return f'{title}<div class="tables">{"".join(f"<div>{t}</div>" for t in tables if t)}</div>'


def _suggestion(found: Suggestion) -> str:
    needs = _lines("Conditions:", map(escape, found.result.conditions))
    details = _folded(
        f"The {'conditions and the ' * bool(needs)}model file", needs + _code(found.model)
    )
    change = f"<strong>{escape(found.change)}.</strong><br>{escape(words.commitment(found))}"
    return _row([_tag(found.verdict), change + details])


def _tag(found: Verdict) -> str:
    return f'<span class="tag {found}">{found}</span>'


def _paragraph(sentence: str) -> str:
    return f"<p>{escape(sentence)}</p>" if sentence else ""


def _code(source: str) -> str:
    return f"<pre>{escape(source)}</pre>"


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>{body}</details>"


def _lines(title: str, items: Iterable[str]) -> str:
    lines = [f'<div class="line">{item}</div>' for item in items]
    rest = _folded(f"{len(lines) - _SHOWN} more", "".join(lines[_SHOWN:])) * bool(lines[_SHOWN:])
    return _paragraph(title) + "".join(lines[:_SHOWN]) + rest if lines else ""


def _row(cells: Iterable[str], tag: str = "td") -> str:
    return f"<tr>{''.join(f'<{tag}>{each}</{tag}>' for each in cells)}</tr>"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]], shown: int = _SHOWN) -> str:
    """The heading is text, and the cells are HTML."""

    def part(some: Sequence[Sequence[str]]) -> str:
        return f"<table>{_row(map(escape, heading), 'th')}{''.join(map(_row, some))}</table>"

    rest = _folded(f"{len(rows) - shown} more", part(rows[shown:])) if rows[shown:] else ""
    return part(rows[:shown]) + rest if rows else ""
