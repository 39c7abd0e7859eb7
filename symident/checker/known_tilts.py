"""Check the hypotheses of the lemma in docs/lemmas/known-log-odds.md."""

from fractions import Fraction

import sympy
from sympy.core.function import AppliedUndef

from symident.budget import rewrite
from symident.certificates.arguments import ByKnownTilts
from symident.checker.findings import Basis, Grade, OneValue, WrongError
from symident.errors import UnsettledError
from symident.model import expressions as ex
from symident.model import predictors
from symident.model.constructs import Construct, understands
from symident.model.functions import symbol
from symident.model.question import Question


@understands(~(Construct.SAMPLES | Construct.ZERO | Construct.CAUSING_INDICATOR))
def one_value(question: Question, argument: ByKnownTilts) -> OneValue:
    """Check that the query is about some indicators, what they hide and what is always seen."""
    spec, query = question.spec, question.query
    leaves = [leaf for cell in query.expressions for leaf in ex.leaves(cell)]
    is_of_law = all(isinstance(leaf, ex.Prob | Fraction) for leaf in leaves)
    if question.using or query.keyword == "parameters" or not is_of_law:
        raise WrongError("the argument gives only a law, and reads the whole observed law for it.")
    if not set(argument.indicators) <= set(spec.indicators):
        raise WrongError("the argument names an indicator that the model does not have.")
    seen = {name for name in spec.variables if name not in spec.indicator_of}
    found = seen.union(argument.indicators)
    for name in argument.indicators:
        node = spec.nodes[name]
        if not seen.union(node.indicates).issuperset(node.parents):
            raise WrongError(f"{name} has a parent that is not always seen.", name)
        if not seen.issuperset(node.parents):
            _require_known_odds_ratio(question, name)
        found.update(node.indicates)
    if not found.issuperset(query.nodes):
        raise WrongError("the query names a node whose law the argument does not give.")
    how = "each indicator's odds ratio for what it hides is known, and its other parents are seen"
    return OneValue(Basis(Grade.EXACT, how, lemmas=("known-log-odds",)), everywhere=True)


def _require_known_odds_ratio(question: Question, name: str) -> None:
    """The log odds at two values of what is hidden must differ by nothing that is unknown."""
    spec = question.spec
    law = spec.distributions.get(name)
    if law is None or law.logits is None:
        raise WrongError(f"{name} has no logistic family.", name)
    hidden = (x for each in spec.nodes[name].indicates for x in spec.nodes[each].components)
    other = law.logits[0].xreplace({symbol(x): sympy.Dummy(real=True) for x in hidden})
    log_ratio = rewrite.expand_mul(law.logits[0] - other)
    unknown = {x.name for x in log_ratio.free_symbols}.intersection(spec.parameters)
    unknown -= predictors.known_parameters(question)
    if unknown or log_ratio.has(AppliedUndef):
        raise UnsettledError(f"the odds ratio of {name} was not shown to be known.")
