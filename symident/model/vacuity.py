"""Find a question of which any formula would hold: its model has no law, or its query no value.

The graph's rules read no family, so they cannot see this for themselves. What needs sympy is
loaded only when it is used.
"""

from collections.abc import Iterator

from symident.errors import InputError, UnsettledError
from symident.model import expressions as ex
from symident.model import independence, integrands
from symident.model.expressions import Causal, Comparison, Integral, Mediated, Prob
from symident.model.question import Question

_FINITE = "only the laws, if any, at which the query's means are finite"


def provisos(question: Question) -> list[str]:
    """Return the clauses that a verdict's scope needs, for the query to have a value.

    Raises
    ------
    InputError
        If the question is shown to be empty.
    UnsettledError
        If it seems to be.
    """
    spec, text = question.spec, question.query.text
    terms = [(term, integral) for term, integral in _open_terms(question) if _is_numeric(integral)]
    if spec.distributions:
        from symident.model import switches

        for restriction in question.knowledge.unlisted:
            switches.require_room(spec, restriction)
    for term, integral in terms:
        tests = (x for x in integrands.parts(integral.within) if isinstance(x, Comparison))
        if spec.is_cut_off or any(test.cut is None for test in tests):
            from symident.model import witnesses

            if not witnesses.can_hold(spec, term, integral):
                raise UnsettledError(
                    f"No values were found at which the conditions of {text} hold together, so it "
                    "may have no value. Check them against each other, and against any cut-off."
                )
    doubtful = [each for each in terms if spec.distributions and not _is_finite(question, *each)]
    return [_FINITE] if doubtful else []


def _is_numeric(integral: Integral) -> bool:
    """Return False if a term holds a word, which has no size."""
    parts = (x for expr in (integral.integrand, integral.within) for x in integrands.parts(expr))
    values = [x.right for x in parts if isinstance(x, Comparison)]
    return not any(
        isinstance(x, str) for x in [*values, *dict(integral.given + integral.do).values()]
    )


def _is_finite(question: Question, term: Prob | Causal, integral: Integral) -> bool:
    """Return True if the families give a term a finite value. Refuse one that never has."""
    from symident.model import heavy_tails
    from symident.model.symbolic import as_sympy

    spec, text, integrand = question.spec, question.query.text, as_sympy(integral.integrand)
    do = dict(term.do).keys() if isinstance(term, Causal) else set()
    parents = independence.without_edges_into(independence.parents_of(spec), do)
    varying = independence.closure(parents, dict(term.event)) - dict(integral.given).keys() - do
    untouched = varying - independence.closure(parents, dict(term.given))
    is_plain = integral.within == 1 and not integral.on(term.event)
    if is_plain and heavy_tails.has_no_mean(spec, integrand, untouched):
        raise InputError(
            "This has no mean: the tails of a family are too heavy. Ask for a probability, or for "
            "a parameter.",
            text,
            length=len(text),
        )
    return heavy_tails.is_sure_of_mean(spec, integrand, varying)


def _open_terms(question: Question) -> Iterator[tuple[Prob | Causal, Integral]]:
    """Yield each term on a node with no levels. A natural effect is like its outcome's mean."""
    for leaf in dict.fromkeys(x for _, cell in question.query.cells for x in ex.leaves(cell)):
        if isinstance(leaf, Mediated) and not question.spec.nodes[leaf.outcome].levels:
            mean = Integral(ex.Variable(leaf.outcome, leaf.outcome), nodes=(leaf.outcome,))
            worlds = ((leaf.treatment, (0,)), (leaf.mediator, (0,)))
            yield Prob(((leaf.outcome, (0, 1)),), worlds), mean
        elif isinstance(leaf, Prob | Causal) and leaf.integral:
            yield leaf, leaf.integral
