"""The tables that any model's answers make. A `stem` starts a name, and a `topic` a title."""

from collections.abc import Callable, Sequence

import sympy

from symident.appendix.exhibits import Cell, ValueTable
from symident.document import maths
from symident.document.blocks import Math
from symident.model import prose
from symident.model.functions import write
from symident.model.names import listing, number_in, quoted
from symident.model.nodes import Node, numbered
from symident.model.spec import Spec
from symident.report.evidence import formula_lines
from symident.report.known_sets import caveat
from symident.report.verdict import headline, summary
from symident.results import Jacobian, KnownSets, Result, Verdict
from symident.suggest.verdict_table import LevelTable, table_remarks


def formula(expr: sympy.Expr) -> Math:
    return Math(write(expr))


def node_name(name: str) -> str | Math:
    """A name that a query would have to quote stays text."""
    return Math(name) if quoted(name) == name else name


def model(stem: str, spec: Spec) -> ValueTable:
    rows = [
        [
            node_name(node.name),
            _role(node),
            tuple(map(node_name, (*node.drawn, *(f"{name}*" for name in node.copies)))) or None,
            _law(spec, node),
        ]
        for node in spec.nodes.values()
    ]
    notes = [f"{parameter} lies in {interval}." for parameter, interval in spec.intervals.items()]
    if spec.known:
        notes.append(f"Known: {'; '.join(spec.known)}.")
    if spec.monotone:
        notes.append(f"Dropout is monotone over {', '.join(spec.monotone)}.")
    for group, variables in spec.groups.items():
        notes.append(f"The group {group} is {listing(variables, 20)}, with any joint law.")
    if edges := [" -- ".join(edge) for edge in spec.undirected]:
        notes.append(f"It is a chain graph, with {listing(edges, 20)} undirected.")
    if spec.mechanism:
        notes.append(f"The law of the indicators: {prose.mechanism(spec.mechanism)}.")
    if spec.functions:
        notes.append(f"Unknown functions: {listing(spec.functions, 20)}.")
    notes += [f"Sample {each.name} shows {prose.sample_law(spec, each)}." for each in spec.samples]
    return ValueTable(f"{stem}-model", "The model", ["Node", "Role", "Parents", "Law"], rows, notes)


def verdicts(stem: str, results: Sequence[Result]) -> ValueTable:
    rows: list[list[Cell]] = [
        [r.query, str(r.verdict), r.parameters, r.rank, "; ".join(r.conditions) or None]
        for r in results
    ]
    columns = ["Query", "Verdict", "Parameters", "Rank", "Conditions"]
    return ValueTable(f"{stem}-verdicts", "Verdicts", columns, rows)


def remarks(result: Result) -> list[str]:
    """Return a verdict in words, with its scope and every caveat."""
    return [str(headline(result, "a condition")), *summary(result), *result.notes]


def steps(stem: str, topic: str, result: Result) -> list[ValueTable]:
    if not result.formula:
        return []
    lines = formula_lines(result)
    rows: list[list[Cell]] = [[number, _step(*line)] for number, line in enumerate(lines, 1)]
    notes = [f"Condition: {condition}." for condition in result.conditions]
    title = f"{topic}: how {result.subject} is found"
    return [ValueTable(f"{stem}-formula", title, ["Step", "Formula"], rows, notes)]


def counterexample(stem: str, topic: str, result: Result) -> list[ValueTable]:
    """Return the two laws of a result, and the observed law that they share."""
    pair = result.counterexample
    if pair is None:
        return []
    rows = [
        [_formula_or_words(Math(key)), exact(pair.first[key]), exact(pair.second[key])]
        for key in pair.first
    ]
    rows += [
        [_formula_or_words(Math(k)), *map(exact, both)]
        for k, both in pair.values.items()
        if k not in pair.first
    ]
    evidence = result.using or "observed law"
    notes = [
        f"The two laws have exactly the same {evidence}, and differ on {', '.join(pair.values)}."
    ]
    if not pair.exact:
        notes.append("An irrational entry is given as two numbers that enclose it.")
    if pair.special:
        notes.append(
            "The pair lies at a special law: some edges have no effect, or the rank is lower."
        )
    if fixed := [key for key, verdict in result.entries.items() if verdict == Verdict.GENERIC]:
        notes.append(f"Identified at almost every law all the same: {', '.join(fixed)}.")
    title = f"{topic}: two laws that differ on {result.subject}"
    tables = [
        ValueTable(f"{stem}-pair", title, ["Quantity", "First law", "Second law"], rows, notes)
    ]
    if pair.observed:
        cells = [[cell, exact(value)] for cell, value in pair.observed.items()]
        title = f"{topic}: the observed law of both"
        notes = ["A question mark is a missing value."]
        tables.append(ValueTable(f"{stem}-observed", title, ["Cell", "Probability"], cells, notes))
    return tables


def equations(stem: str, topic: str, jacobian: Jacobian) -> ValueTable:
    columns = ["Quantity", "In the parameters"]
    rows: list[list[Cell]] = [
        [Math(key), formula(expr)] for key, expr in jacobian.equations.items()
    ]
    if jacobian.sources:
        columns.append("Where it is read")
        for row, key in zip(rows, jacobian.equations, strict=True):
            row.append(jacobian.sources.get(key))
    notes = list(jacobian.notes)
    legend = [f"{p} = {entry}" for p, entry in jacobian.parameters.items() if p.name != entry]
    if legend:
        notes.insert(0, f"The parameters: {'; '.join(legend)}.")
    return ValueTable(f"{stem}-equations", f"{topic}: equations", columns, rows, notes)


def matrix(stem: str, topic: str, jacobian: Jacobian) -> ValueTable:
    rows = [
        [Math(key), *map(formula, row)]
        for key, row in zip(jacobian.equations, jacobian.matrix.tolist(), strict=True)
    ]
    columns: list[str | Math] = ["Quantity", *(Math(p.name) for p in jacobian.parameters)]
    notes = [f"The rank is {jacobian.rank}, with {len(jacobian.parameters)} unknown parameters."]
    return ValueTable(f"{stem}-jacobian", f"{topic}: Jacobian", columns, rows, notes)


def determinant(stem: str, topic: str, jacobian: Jacobian) -> ValueTable:
    cells = [_minor(jacobian, jacobian)]
    return ValueTable(
        f"{stem}-determinant", f"{topic}: determinant", ["Rows", "Determinant"], cells
    )


def known_sets(
    stem: str,
    topic: str,
    answer: KnownSets,
    among: Sequence[str] | None,
    jacobian: Jacobian | None = None,
    given: Callable[[Sequence[str]], Jacobian] | None = None,
) -> ValueTable:
    """With `given`, which returns the Jacobian once a set is known, add its determinant."""
    rows: list[list[Cell]] = [
        [
            tuple(map(Math, known)) or "nothing",
            str(result.verdict),
            _exceptions(result),
            *(_minor(given(known), jacobian) if jacobian and given else ()),
        ]
        for known, result in answer.sets
    ]
    columns = ["Known", "Verdict", "May fail where"]
    notes = [
        f"With any one of these sets known, {answer.using or 'the observed law'} fixes "
        f"{answer.subject}, at least locally. They are the minimal sets of "
        f"{listing(among, len(among)) if among else 'parameters'}."
    ]
    if jacobian and given:
        columns += ["Rows", "Determinant"]
        notes.append("Each determinant is that of the rows listed, in the remaining parameters.")
    if answer.combinations:
        notes.append(f"Determined with nothing known: {'; '.join(answer.combinations)}.")
    title = f"{topic}: what must be known"
    return ValueTable(f"{stem}-known-sets", title, columns, rows, [*notes, *answer.notes])


def _minor(minor: Jacobian, shown: Jacobian) -> list[Cell]:
    """Return a determinant, with its rows named as in the Jacobian that is shown."""
    if minor.rank < len(minor.parameters):
        return [None, 0]
    # The rows are numbered afresh once a set is known, and a known quantity may add one.
    names = {expr: key for key, expr in shown.equations.items()}
    rows = []
    for key in minor.minor_rows:
        expr = minor.equations[key]
        rows.append(Math(key if minor is shown else names.get(expr) or write(expr)))
    too_long = minor.determinant is None
    return [tuple(rows) or None, "not 0, but too long" if too_long else formula(minor.determinant)]


def _exceptions(result: Result) -> Cell:
    if not result.unique:
        return caveat(result) or None
    failures = [
        Math(f"{condition.expression} = 0")
        if condition.expression
        else f"this fails: {condition.text}"
        for condition in result.typed_conditions
    ]
    return tuple(failures) or None


def _step(formula: Math, words: str) -> str | Math:
    source = maths.typeset(formula)
    if source and words:
        return Math(formula.text + words, source + maths.as_words(words))
    return formula if source else formula.text + words


def _formula_or_words(formula: Math) -> str | Math:
    return formula if maths.typeset(formula) else formula.text


def exact(value: str | Sequence[str]) -> Cell:
    """A stored value is a fraction, an expression, or two decimals that enclose a number."""
    if not isinstance(value, str):
        return tuple(value)
    number = number_in(value) if len(value) <= maths.LONG_FORMULA else None
    return Math(value) if number is None else number


def _role(node: Node) -> str:
    if node.role != "indicator":
        return node.role
    verb = "are" if len(node.indicates) > 1 else "is"
    return f"{node.seen} if {', '.join(node.indicates)} {verb} seen"


def _law(spec: Spec, node: Node) -> str:
    if node.family:
        return " ".join(node.family.split())
    if node.role == "indicator" and spec.mechanism:
        return "by the mechanism"
    if node.role == "indicator" or not node.levels:
        return "any density" if spec.is_continuous(node.name) else "any"
    labels = "" if node.levels == numbered(len(node.levels)) else f": {', '.join(node.levels)}"
    return f"any, on {len(node.levels)} levels{labels}"


def counts(stem: str, topic: str, table: LevelTable) -> ValueTable:
    """Return the verdict, rank and number of parameters at each combination of counts."""
    *down, last = table.names
    across = sorted({key[-1] for key in table.cells})
    results = {key: cell.result for key, cell in table.cells.items()}
    rows: list[list[Cell]] = [
        [*key, *(_with_rank(results[*key, count]) for count in across)]
        for key in dict.fromkeys(key[:-1] for key in results)
    ]
    subject = next(iter(results.values())).subject
    ranked = any(result.rank is not None for result in results.values())
    notes = ["In brackets are the rank and the number of parameters."] if ranked else []
    notes += table_remarks(table)
    return ValueTable(
        f"{stem}-counts",
        f"{topic}: verdicts on {subject}, by numbers of levels",
        [*down, *(f"{last} = {count}" for count in across)],
        rows,
        notes,
        keys=len(down),
    )


def rule(table: LevelTable) -> str | None:
    """Return the condition on the counts under which a query is identified, if a simple one is."""
    verdicts = set(table.verdicts.values())
    if Verdict.LOCAL in verdicts or Verdict.UNDECIDED in verdicts:
        return None
    if Verdict.NOT_IDENTIFIED not in verdicts:
        return "always"
    return table.rule if len(verdicts) > 1 else "never"


def _with_rank(result: Result) -> str:
    if result.rank is None:
        return str(result.verdict)
    return f"{result.verdict} ({result.rank}/{result.parameters})"
