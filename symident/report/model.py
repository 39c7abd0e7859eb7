"""A model as a document: its graph, and the values of its nodes."""

from symident.document import html
from symident.document.blocks import Block, Figure, Math, Paragraph, Strong, Table, Text
from symident.errors import LimitError
from symident.model import prose
from symident.model.names import listing
from symident.model.spec import Spec
from symident.model.writing import arcs, is_conventional
from symident.records import Obstruction
from symident.report import pictures
from symident.report.diagram import lay_out


def describe(spec: Spec, obstruction: Obstruction | None = None) -> list[Block]:
    document: list[Block] = [graph(spec, obstruction), Table([["node", "values"]], _rows(spec))]
    if spec.monotone:
        document.append(Paragraph(f"Monotone dropout: {', '.join(spec.monotone)}."))
    for name, variables in spec.groups.items():
        document.append(Paragraph(f"The group {name}: {', '.join(variables)}."))
    if spec.mechanism:
        document.append(Paragraph(f"Mechanism: {prose.mechanism(spec.mechanism)}."))
    for sample in spec.samples:
        document.append(Paragraph(f"Sample {sample.name} shows {prose.sample_law(spec, sample)}."))
    if spec.known:
        document.append(Paragraph(f"Known: {'; '.join(spec.known)}."))
    return document


def cell(spec: Spec) -> str:
    """Return a model as HTML for a notebook."""
    title = [Paragraph(Strong(spec.title))] if spec.title else []
    return html.cell([*title, *describe(spec)])


def graph(spec: Spec, obstruction: Obstruction | None) -> Figure:
    try:
        return Figure(svg=pictures.svg(lay_out(spec, obstruction)))
    except LimitError as error:
        return Figure(absent=f"The graph is too large to show. {error}")


def _rows(spec: Spec) -> list[list[Text]]:
    unnamed = arcs(spec)
    rows: list[list[Text]] = []
    for name, node in spec.nodes.items():
        if node.family:
            rows.append([name, Math(node.family)])
        elif node.role != "indicator" and name not in unnamed:
            if node.levels:
                rows.append([name, f"{len(node.levels)} levels: {listing(node.levels, 12)}"])
            else:
                rows.append([name, "continuous" if spec.is_continuous(name) else "any"])
        if node.role == "indicator" and not is_conventional(node):
            hidden = listing(node.indicates, len(node.indicates))
            verb = "are" if len(node.indicates) > 1 else "is"
            rows.append([name, f"{node.seen} when {hidden} {verb} seen"])
    return rows
