"""The tables that any model's answers make. A `stem` starts a name, and a `topic` a title."""

from collections.abc import Callable, Sequence
from typing import Any

from symident.appendix import formulas
from symident.appendix.exhibits import Cell, Math, Table
from symident.appendix.formulas import formula, label, reread
from symident.model.names import listing
from symident.model.spec import Node, Spec, numbered
from symident.report.known_sets import caveat
from symident.report.suggestions import table_remarks
from symident.report.text import headline, summary
from symident.results import Jacobian, KnownSets, Result, Verdict
from symident.suggest.results import LevelTable


def model(stem: str, spec: Spec) -> Table:
    rows = [
        [label(node.name), _role(node), tuple(map(label, node.parents)) or None, _law(spec, node)]
        for node in spec.nodes.values()
    ]
    notes = [f"{parameter} lies in {interval}." for parameter, interval in spec.intervals.items()]
    notes += [f"Known: {'; '.join(spec.known)}."] * bool(spec.known)
    notes += [f"Dropout is monotone over {', '.join(spec.monotone)}."] * bool(spec.monotone)
    return Table(f"{stem}-model", "The model", ["Node", "Role", "Parents", "Law"], rows, notes)


def verdicts(stem: str, results: Sequence[Result]) -> Table:
    rows: list[list[Cell]] = [
        [r.query, str(r.verdict), r.parameters, r.rank, "; ".join(r.conditions) or None]
        for r in results
    ]
    columns = ["Query", "Verdict", "Parameters", "Rank", "Conditions"]
    return Table(f"{stem}-verdicts", "Verdicts", columns, rows)


def remarks(result: Result) -> list[str]:
    """Return a verdict in words, with its scope and every caveat."""
    return [headline(result).replace(" below fails", " fails"), *summary(result), *result.notes]


def steps(stem: str, topic: str, result: Result) -> list[Table]:
    if not result.formula:
        return []
    rows: list[list[Cell]] = [[i, line] for i, line in enumerate(formulas.steps(result), 1)]
    notes = [f"Condition: {condition}." for condition in result.conditions]
    title = f"{topic}: how {result.subject} is found"
    return [Table(f"{stem}-formula", title, ["Step", "Formula"], rows, notes)]


def counterexample(stem: str, topic: str, result: Result) -> list[Table]:
    """Return the two laws of a result, and the observed law that they share."""
    pair = result.counterexample
    if pair is None:
        return []
    rows = [[label(key), _exact(pair.first[key]), _exact(pair.second[key])] for key in pair.first]
    rows += [
        [label(k), *map(_exact, both)] for k, both in pair.values.items() if k not in pair.first
    ]
    evidence = result.using or "observed law"
    notes = [
        f"The two laws have exactly the same {evidence}, and differ on {', '.join(pair.values)}."
    ]
    notes += ["An irrational entry is given as two numbers that enclose it."] * (not pair.exact)
    notes += [
        "The pair lies at a special law: some edges have no effect, or the rank is lower."
    ] * (pair.special)
    if fixed := [key for key, verdict in result.entries.items() if verdict == Verdict.GENERIC]:
        notes.append(f"Identified at almost every law all the same: {', '.join(fixed)}.")
    title = f"{topic}: two laws that differ on {result.subject}"
    tables = [Table(f"{stem}-pair", title, ["Quantity", "First law", "Second law"], rows, notes)]
    if pair.observed:
        cells = [[cell, _exact(value)] for cell, value in pair.observed.items()]
        title = f"{topic}: the observed law of both"
        notes = ["A question mark is a missing value."]
        tables.append(Table(f"{stem}-observed", title, ["Cell", "Probability"], cells, notes))
    return tables


def equations(stem: str, topic: str, jacobian: Jacobian) -> Table:
    rows: list[list[Cell]] = [
        [label(key), formula(expr), *[jacobian.sources.get(key)] * bool(jacobian.sources)]
        for key, expr in jacobian.equations.items()
    ]
    columns = ["Quantity", "In the parameters", *["Where it is read"] * bool(jacobian.sources)]
    legend = [f"{p} = {entry}" for p, entry in jacobian.parameters.items() if p.name != entry]
    notes = [f"The parameters: {'; '.join(legend)}."] * bool(legend) + list(jacobian.notes)
    return Table(f"{stem}-equations", f"{topic}: equations", columns, rows, notes)


def matrix(stem: str, topic: str, jacobian: Jacobian) -> Table:
    rows = [
        [label(key), *map(formula, row)]
        for key, row in zip(jacobian.equations, jacobian.matrix.tolist(), strict=True)
    ]
    columns: list[str | Math] = ["Quantity", *(label(p.name) for p in jacobian.parameters)]
    notes = [f"The rank is {jacobian.rank}, with {len(jacobian.parameters)} unknown parameters."]
    return Table(f"{stem}-jacobian", f"{topic}: Jacobian", columns, rows, notes)


def determinant(stem: str, topic: str, jacobian: Jacobian) -> Table:
    cells = [_minor(jacobian, jacobian)]
    return Table(f"{stem}-determinant", f"{topic}: determinant", ["Rows", "Determinant"], cells)


def known_sets(
    stem: str,
    topic: str,
    found: KnownSets,
    among: Sequence[str] | None,
    jacobian: Jacobian | None = None,
    given: Callable[[Sequence[str]], Jacobian] | None = None,
) -> Table:
    """With `given`, which returns the Jacobian once a set is known, add its determinant."""
    rows: list[list[Cell]] = [
        [
            tuple(map(reread, known)) or "nothing",
            str(result.verdict),
            _exceptions(result),
            *(_minor(given(known), jacobian) if jacobian and given else ()),
        ]
        for known, result in found.sets
    ]
    columns = ["Known", "Verdict", "May fail where"]
    notes = [
        f"With any one of these sets known, {found.using or 'the observed law'} fixes "
        f"{found.subject}, at least locally. They are the minimal sets of "
        f"{listing(among, len(among)) if among else 'parameters'}."
    ]
    if jacobian and given:
        columns += ["Rows", "Determinant"]
        notes.append("Each determinant is that of the rows listed, in the remaining parameters.")
    if found.combinations:
        notes.append(f"Determined with nothing known: {'; '.join(found.combinations)}.")
    title = f"{topic}: what must be known"
    return Table(f"{stem}-known-sets", title, columns, rows, [*notes, *found.notes])


def _minor(minor: Jacobian, shown: Jacobian) -> list[Cell]:
    """Return a determinant, with its rows named as in the Jacobian that is shown."""
    if minor.rank < len(minor.parameters):
        return [None, 0]
    # The rows are numbered afresh once a set is known, and a known quantity may add one.
    names = {expr: key for key, expr in shown.equations.items()}
    used = ((key, minor.equations[key]) for key in minor.minor_rows)
    rows = tuple(
        label(key) if minor is shown else label(names[expr]) if expr in names else formula(expr)
        for key, expr in used
    )
    too_long = minor.determinant is None
    return [rows or None, "not 0, but too long" if too_long else formula(minor.determinant)]


def _exceptions(result: Result) -> Cell:
    if not result.unique:
        return caveat(result) or None
    return (
        tuple(
            reread(f"{c.expression} = 0") if c.expression else f"this fails: {c.text}"
            for c in result.typed_conditions
        )
        or None
    )


def _exact(value: Any) -> Cell:
    return reread(value) if isinstance(value, str) else tuple(value)


def _role(node: Node) -> str:
    if node.role != "indicator":
        return node.role
    return (
        f"{node.seen} if {', '.join(node.indicates)} {'are' if node.indicates[1:] else 'is'} seen"
    )


def _law(spec: Spec, node: Node) -> str:
    if node.family:
        return " ".join(node.family.split())
    if node.role == "indicator" or not node.levels:
        return "any density" if spec.is_continuous(node.name) else "any"
    labels = "" if node.levels == numbered(len(node.levels)) else f": {', '.join(node.levels)}"
    return f"any, on {len(node.levels)} levels{labels}"


def counts(stem: str, topic: str, found: LevelTable) -> Table:
    """Return the verdict, rank and number of parameters at each combination of counts."""
    *down, last = found.names
    across = sorted({key[-1] for key in found.cells})
    results = {key: cell.result for key, cell in found.cells.items()}
    rows: list[list[Cell]] = [
        [*key, *(_with_rank(results[*key, count]) for count in across)]
        for key in dict.fromkeys(key[:-1] for key in results)
    ]
    subject = next(iter(results.values())).subject
    ranked = any(result.rank is not None for result in results.values())
    notes = ["In brackets are the rank and the number of parameters."] * ranked
    notes += table_remarks(found)
    return Table(
        f"{stem}-counts",
        f"{topic}: verdicts on {subject}, by numbers of levels",
        [*down, *(f"{last} = {count}" for count in across)],
        rows,
        notes,
        keys=len(down),
    )


def rule(found: LevelTable) -> str | None:
    """Return the condition on the counts under which a query is identified, if a simple one is."""
    verdicts = set(found.verdicts.values())
    if Verdict.LOCAL in verdicts or Verdict.UNDECIDED in verdicts:
        return None
    if Verdict.NOT_IDENTIFIED not in verdicts:
        return "always"
    return found.rule if len(verdicts) > 1 else "never"


def _with_rank(result: Result) -> str:
    return f"{result.verdict}" + f" ({result.rank}/{result.parameters})" * (result.rank is not None)
