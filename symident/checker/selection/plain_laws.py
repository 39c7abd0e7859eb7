"""Whether a model has one of the laws of docs/lemmas/plain-laws.md, which are not MAR."""

from collections.abc import Collection

from symident.checker.graph.patterns import PatternLedger
from symident.checker.graph.statements import Statements
from symident.model.question import Question
from symident.model.restrictions import Independent, SameLaw


def mnar(question: Question) -> str | None:
    """Describe such a law, if the model has one."""
    known = question.statements.values()
    if question.spec.distributions or any(x.binds_numbers for x in known):
        return None
    return _with_one_edge(question) or _with_one_pattern(question)


def _with_one_edge(question: Question) -> str | None:
    spec = question.spec
    sides: list[tuple[Collection[str], Collection[str]]] = []
    for each in question.knowledge.restrictions:
        if isinstance(each, Independent):
            sides.append((each.left, each.right))
        elif isinstance(each, SameLaw):
            sides.append((each.targets, _held(each)))
        elif len(each.among) < 3:
            sides.append((each.among, each.among))
    for child in () if spec.with_zeros else spec.nodes:
        for parent in spec.nodes[child].parents:
            edge = {parent, child}
            has_roles = edge.intersection(spec.indicators) and edge.intersection(spec.indicator_of)
            if has_roles and all(edge.isdisjoint(a) or edge.isdisjoint(b) for a, b in sides):
                return f"all nodes may be independent but {parent} and {child}."
    return None


def _with_one_pattern(question: Question) -> str | None:
    spec, restrictions = question.spec, question.knowledge.restrictions
    statements, indicators = Statements(spec, restrictions), spec.indicators
    equalities = statements.equalities
    held = set(spec.with_zeros).union(*map(_held, equalities))
    about = {name for each in equalities for name in each.targets + each.given}
    if len(equalities) < len(restrictions) or held - {*indicators} or about - {*spec.variables}:
        return None
    parents = [set(spec.nodes[name].parents) for name in indicators]
    for variable in spec.indicator_of:
        if all(each.issuperset([variable, *indicators[:k]]) for k, each in enumerate(parents)):
            ledger = PatternLedger(statements, indicators)
            showing = ledger.showing([variable])
            bound = (ledger.among(x.first + x.second) for x in equalities if variable in x.targets)
            if len(showing) < len(ledger.patterns) and showing.difference(*bound):
                return f"one pattern may give {variable} a law that it has in no other."
    return None


def _held(equality: SameLaw) -> set[str]:
    return set(equality.held)
