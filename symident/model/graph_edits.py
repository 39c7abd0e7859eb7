"""Add or drop one edge in a graph's text, and leave the rest of the text as it was written.

An edge may stand in a chain, among braces, or under the defaults of DOT. So each function lists
some rewritings, the smallest first, and takes the first that reads back as the graph that is meant.
"""

import itertools
import re
import unicodedata
from collections.abc import Iterator

from symident.errors import InputError
from symident.model import graph_syntax
from symident.model.drawing import Drawing
from symident.model.graph_syntax import arrows_in, unquote, write_name
from symident.model.graph_text import read_text
from symident.model.names import clean
from symident.model.query_text import ParseTree

Edge = tuple[str, str]

_REST_OF_LINE = re.compile(r"[ \t;,]*(?:(?:#|//)[^\n]*)?(?=\n|\Z)")


def with_edge(text: str, tail: str, head: str) -> str:
    """Return the text with the edge tail -> head, which may bring a new node.

    >>> with_edge("{A B} -> R_Y  # reasons", "Y", "R_Y")
    '{A B Y} -> R_Y  # reasons'
    """
    text = unicodedata.normalize("NFC", text)
    before = read_text(text)
    edge = _as_written(before, tail), _as_written(before, head)
    if edge in before.edges:
        return text
    for rewritten in _additions(text, *edge):
        after = _read(rewritten)
        if after and _keeps(before, after) and links(after) == {*links(before), (*edge, "->")}:
            return rewritten
    raise _by_hand(tail, head)


def without_edge(text: str, tail: str, head: str, sign: str = "->") -> str:
    """Return the text without the edge tail -> head, however often it is written. Its nodes stay.

    >>> without_edge("Z -> Y -> {R_Y R_Z}", "Y", "R_Y")
    'Z -> Y -> R_Z; R_Y'
    >>> without_edge("Z -> Y <-> R_Y", "R_Y", "Y", "<->")
    'Z -> Y; R_Y'
    """
    text = unicodedata.normalize("NFC", text)
    before = read_text(text)
    edge = _as_written(before, tail), _as_written(before, head)
    link = (*edge, sign) if sign == "->" else (min(edge), max(edge), sign)
    if link not in links(before):
        return text
    for rewritten in _removals(text, edge):
        after = _read(rewritten)
        if after and _keeps(before, after) and links(after) | {link} == links(before):
            return without_edge(rewritten, tail, head, sign) if link in links(after) else rewritten
    raise _by_hand(tail, head, sign)


def links(drawing: Drawing) -> set[tuple[str, str, str]]:
    """Return each edge with its sign. The ends of <-> and of -- are sorted."""
    return {
        *((tail, head, "->") for tail, head in drawing.edges),
        *((min(ends), max(ends), "<->") for ends in drawing.bidirected),
        *((min(ends), max(ends), "--") for ends in drawing.undirected),
    }


def _by_hand(tail: str, head: str, sign: str = "->") -> InputError:
    return InputError(f"As the graph is written, {tail} {sign} {head} must be changed in the text.")


def _as_written(drawing: Drawing, name: str) -> str:
    """A node of DOT that is only a number goes by its label."""
    numbers = (node for node, label in drawing.labels.items() if label == name and node.isdecimal())
    return name if name in drawing.nodes else next(numbers, name)


def _read(text: str) -> Drawing | None:
    try:
        return read_text(text)
    except InputError:
        return None


def _keeps(before: Drawing, after: Drawing) -> bool:
    """Say whether all but the edges is as it was. A seen copy need not be drawn."""
    nodes = {pair for pair in before.nodes.items() if not pair[0].endswith("*")}
    return nodes <= after.nodes.items() and (before.labels, before.partly_observed) == (
        after.labels,
        after.partly_observed,
    )


def _statements(text: str) -> list[ParseTree]:
    if graph_syntax.is_dot(text):
        return [each for each in graph_syntax.dot_statements(text)[0] if hasattr(each, "meta")]
    return graph_syntax.dagitty_statements(text)


def _ends(chain: ParseTree) -> list[ParseTree]:
    return list(chain.children[: 2 * len(arrows_in(chain)) + 1 : 2])


def _name(node: ParseTree) -> str:
    return clean(unquote(node.children[0]))


def _nodes(end: ParseTree) -> list[ParseTree]:
    return sorted(end.find_data("node"), key=lambda node: node.meta.start_pos)


def _names(end: ParseTree) -> list[str]:
    return list(dict.fromkeys(map(_name, _nodes(end))))


def _source(text: str, tree: ParseTree) -> str:
    return text[tree.meta.start_pos : tree.meta.end_pos]


def _replaced(text: str, tree: ParseTree, new: str) -> str:
    return text[: tree.meta.start_pos] + new + text[tree.meta.end_pos :]


def _braced(names: list[str]) -> str:
    written = " ".join(map(write_name, names))
    return f"{{{written}}}" if names[1:] else written


def _additions(text: str, tail: str, head: str) -> Iterator[str]:
    """Write the edge where its head stands alone, or among the head's causes, or else last."""
    statements, edge = _statements(text), f"{write_name(tail)} -> {write_name(head)}"
    for chain in (each for each in statements if each.data == "chain"):
        ends = _ends(chain)
        if chain.children[-1] is not ends[-1] or _names(ends[-1]) != [head]:
            continue
        leading, trailing = text[: chain.meta.start_pos], text[chain.meta.end_pos :]
        is_apart = leading.rstrip(" \t")[-1:] in "\n;" and trailing.lstrip(" \t")[:1] in "\n;#"
        if len(ends) == 1 and is_apart:
            yield _replaced(text, chain, edge)
        elif len(ends) == 2 and ends[0].data == "subgraph" and (causes := _nodes(ends[0])):
            yield _replaced(text, causes[-1], f"{_source(text, causes[-1])} {write_name(tail)}")
    for statement in (edge, f"{edge} [dir=forward, arrowhead=normal]") if statements else ():
        yield _appended(text, statements[-1], statement)


def _appended(text: str, last: ParseTree, statement: str) -> str:
    """Add a statement after the last, on a line of its own if the text has lines."""
    end = last.meta.end_pos
    rest = _REST_OF_LINE.match(text, end)
    if not rest or "\n" not in text:
        return f"{text[:end]}; {statement}{text[end:]}"
    line = text[: last.meta.start_pos].rpartition("\n")[2]
    indent = line.removesuffix(line.lstrip())
    ending = ";" if rest[0].lstrip().startswith(";") else ""
    return f"{text[: rest.end()]}\n{indent}{statement}{ending}{text[rest.end() :]}"


def _removals(text: str, edge: Edge) -> Iterator[str]:
    """Rewrite each link that joins the edge's nodes. Arrows and attributes may turn it round."""
    chains = (chain for each in _statements(text) for chain in each.find_data("chain"))
    for chain in chains:
        for link, (left, right) in enumerate(itertools.pairwise(_ends(chain))):
            for first, second in (edge, edge[::-1]):
                if first in _names(left) and second in _names(right):
                    for new in _without_link(text, chain, link, first, second):
                        yield _with_statement(text, chain, new)


def _with_statement(text: str, chain: ParseTree, new: str) -> str:
    """Replace a statement. If it goes, so does its separator, and a line that it leaves empty."""
    if new:
        return _replaced(text, chain, new)
    leading, trailing = text[: chain.meta.start_pos], text[chain.meta.end_pos :]
    trailing = re.sub(r"\A[ \t]*[;,]?[ \t]*", "", trailing)
    if trailing[:1] in "\n":
        leading = leading.rstrip(" \t;,")
        if leading[-1:] in "\n":
            trailing = trailing[1:]
    return leading + trailing


def _without_link(text: str, chain: ParseTree, link: int, first: str, second: str) -> Iterator[str]:
    """Yield what may replace a chain, in which one arrow is no longer to join these two nodes."""
    ends, arrow = _ends(chain), arrows_in(chain)[link]
    left, right = ends[link : link + 2]
    start, stop = chain.meta.start_pos, chain.meta.end_pos
    for end, name in ((right, second), (left, first)):
        if len(_names(end)) > 1:
            shorter = _without_node(text, end, name)
            whole = text[start : end.meta.start_pos] + shorter + text[end.meta.end_pos : stop]
            yield whole
            yield f"{whole}; {write_name(name)}"
    attributes = text[ends[-1].meta.end_pos : stop]
    others = [name for name in _names(left) if name != first]
    kept = [name for name in _names(right) if name != second]
    between = [f"{_braced(others)} {arrow} {_source(text, right)}{attributes}"] if others else []
    if kept:
        between.append(f"{write_name(first)} {arrow} {_braced(kept)}{attributes}")
    before = text[start : left.meta.end_pos] + (attributes if link else "")
    after = text[right.meta.start_pos : stop] if ends[link + 2 :] else _source(text, right)
    for parts in (between, [before, *between], [*between, after], [before, *between, after]):
        yield "; ".join(parts)


def _without_node(text: str, end: ParseTree, name: str) -> str:
    """Return the text of some braces, or of a list with commas, less one node."""
    node = next(node for node in _nodes(end) if _name(node) == name)
    leading = text[end.meta.start_pos : node.meta.start_pos]
    trailing = text[node.meta.end_pos : end.meta.end_pos]
    if node is _nodes(end)[-1]:
        shorter = leading.rstrip(" \t,;") + trailing
    else:
        shorter = leading + trailing.lstrip(" \t,;")
    alone = re.fullmatch(r"\{ *([\w.]+\*?) *\}", shorter)
    return alone[1] if alone else shorter
