"""Check two fully specified models, such as a pair typed in from a paper."""

from collections.abc import Sequence
from dataclasses import replace

from symident.checker.findings import WrongError
from symident.checker.tables import exact, pairs
from symident.errors import InputError
from symident.model.names import listing, unspaced
from symident.model.observations import observations
from symident.model.queries import Knowledge
from symident.model.query_reader import read_knowledge, read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.model.tables import Layout


def check_models(first: Spec, second: Spec, texts: Sequence[str]) -> str:
    """Return what two models prove by sharing an observed law. Raise `WrongError` if they don't.

    `texts` are the queries that their files ask.
    """
    if first.distributions or second.distributions:
        return _check_densities(first, second, texts[0])
    for spec, which in ((first, "first"), (second, "second")):
        if not spec.values:
            raise InputError(
                f"The {which} model has no [values]. Give every table entry there, as in "
                '"P(Y=1|X=0)" = "1/3".'
            )
    _require_same_variables(first, second)
    one_model = _structure(first) == _structure(second)
    queries = [read_query(first, text) for text in dict.fromkeys(texts)] if one_model else []
    layout = Layout(first, (expr for query in queries for _, expr in query.cells))
    a = exact.read_law(layout, first.values, "first")
    b = exact.read_law(layout if one_model else Layout(second), second.values, "second")
    for law, spec, which in ((a, first, "first"), (b, second, "second")):
        pairs.require_equations(law, read_knowledge(spec), which)
    if not one_model:
        _require_same_arms(a.layout, b.layout)
        pairs.require_same_evidence(a, b, Knowledge())
        verb = "differ" if pairs.differences(a, b, read_query(first, "target")) else "agree"
        return (
            "the two models have exactly the same observed law, so no data can tell them apart; "
            f"their target laws {verb}. They are different models, with different graphs or "
            "assumptions, so this does not show that either one is not identified."
        )
    pairs.require_same_evidence(a, b, replace(read_knowledge(first), equations=()))
    proofs = {query.text: pairs.refutation(a, b, query) for query in queries}
    refuted = [text for text, proof in proofs.items() if proof]
    equal = [text for text in proofs if text not in refuted]
    sentences = [f"{proofs[text]} {pairs.ONE_LAW}" for text in refuted[:1]]
    if len(refuted) > 1:
        sentences.append(f"The same goes for {listing(refuted[1:])}.")
    if equal:
        start = "But" if refuted else "the two laws have exactly the same observed law. But"
        sentences.append(f"{start} they agree on {listing(equal)}, about which they prove nothing.")
    return " ".join(sentences)


def _require_same_arms(*layouts: Layout) -> None:
    """Zeros may leave an arm of an experiment with no unit, and the data would show that."""
    first, second = (
        {(frozenset(arm.given), frozenset(arm.do)) for arm in observations(layout)}
        for layout in layouts
    )
    if first != second:
        raise WrongError("an arm of an experiment has units under only one of the two models.")


def _check_densities(first: Spec, second: Spec, text: str) -> str:
    """Two models with families may differ in their numbers, or in their mechanisms' formulas."""
    from symident.checker.families import family_pairs

    _require_same_variables(first, second)
    if _structure(first) == _structure(second):
        question = Question.read(first, text)
        query = question.query
        if differing := family_pairs.compare(question, first.values, second.values, second):
            label, (one, other) = next(iter(differing.items()))
            return f"{pairs.conclusion(first, query, label, one, other)} {pairs.ONE_LAW}"
        subject = query.text
    elif family_pairs.targets_differ(first, second):
        return (
            "the two models have exactly the same observed law, and different target laws. So the "
            "target law is not identified in any model that holds them both."
        )
    else:
        subject = "target"
    return (
        f"the two laws have exactly the same observed law. But no difference in {subject} was "
        "found, so they prove nothing."
    )


def _structure(spec: Spec) -> object:
    """Return what makes two models one, whatever order their nodes were written in."""
    nodes = {
        name: replace(
            node, parents=tuple(sorted(node.parents)), indicates=tuple(sorted(node.indicates))
        )
        for name, node in spec.nodes.items()
    }
    ranges = {name: unspaced(text) for name, text in spec.intervals.items()}
    shorthands = {*map(frozenset, spec.undirected)}, spec.mechanism
    return nodes, ranges, set(map(unspaced, spec.known)), shorthands


def _require_same_variables(first: Spec, second: Spec) -> None:
    def seen_as(spec: Spec, name: str) -> object:
        if name not in spec.variables:
            return None
        return spec.nodes[name].levels, name in spec.indicator_of

    def designs(spec: Spec) -> object:
        return {tuple(map(frozenset, (each.sees, each.given, each.do))) for each in spec.samples}

    if designs(first) != designs(second):
        raise InputError("The two models differ in their samples. Give both the same [[samples]].")
    for name in first.variables + second.variables:
        if seen_as(first, name) != seen_as(second, name):
            raise InputError(
                f"The two models differ on {name}. It must be in both, with the same levels in "
                "the same order, and with an indicator in both or in neither."
            )
