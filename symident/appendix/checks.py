"""The computations that test printed claims. Each takes a claim's keys and returns a value.

A claim whose `check` is "full rank" goes to `check_full_rank`. No computation sees the printed
answer, except to learn which quantities it names.
"""

import itertools
from dataclasses import dataclass
from fractions import Fraction

from symident import coarse
from symident.api import Model, verify
from symident.appendix import parts
from symident.appendix.jaeger import example
from symident.appendix.papers import entry
from symident.appendix.printed import Claim, expression
from symident.checker.families import family_pairs
from symident.checker.findings import WrongError
from symident.checker.tables import pairs
from symident.checker.tables.exact import ExactLaw, read_law
from symident.errors import UnsettledError
from symident.model import sources
from symident.model.names import listing
from symident.model.question import Question
from symident.model.tables import Layout
from symident.results import Verdict

_POINT = 1e-6
"""A range that is narrower than this is one value."""


@dataclass(frozen=True)
class Outcome:
    """A computed value, which is None if nothing was shown, with words on it."""

    value: object
    detail: str = ""
    says: str = ""
    """The claim in words, if the computation can state it."""


def _question(claim: Claim, rest: str) -> str:
    known = listing(f"`{name}`" for name in claim.arguments.get("known", ()))
    return f"With {known} known, {rest}?" if known else f"{rest[0].upper()}{rest[1:]}?"


def check_identified(claim: Claim) -> Outcome:
    keys, using = claim.arguments, claim.arguments.get("using")
    query = keys.get("query", "target")
    result = entry(claim["model"]).check(query, known=keys.get("known"), using=using)
    evidence = f" by {using}" if using else ""
    says = _question(claim, f"is {result.subject} identified{evidence}")
    if result.verdict == Verdict.LOCAL and (result.unique is False or _has_twins(claim)):
        return Outcome(False, "local, with a second solution", says)
    if result.verdict == Verdict.UNDECIDED and result.unique is False:
        return Outcome(False, "not at every law: two laws fit the same data", says)
    shown = result.settled or result.verdict == Verdict.NOT_IDENTIFIED
    return Outcome(result.settled if shown else None, str(result.verdict), says)


def _has_twins(claim: Claim) -> bool:
    """Say whether the claim comes with two points that fit the same evidence and differ."""
    if "twins" not in claim.arguments:
        return False
    question = Question.read(entry(claim["model"]).spec, claim["query"], claim["using"])
    try:
        return bool(family_pairs.compare(question.knowing(*claim["known"]), *claim["twins"]))
    except (WrongError, UnsettledError):
        return False


def check_full_rank(claim: Claim) -> Outcome:
    jacobian = entry(claim["model"]).jacobian(known=claim["known"], using=claim["using"])
    size = len(jacobian.parameters)
    says = _question(claim, "has the Jacobian full rank")
    return Outcome(jacobian.rank == size, f"rank {jacobian.rank} of {size}", says)


def check_conditions(claim: Claim) -> Outcome:
    result = entry(claim["model"]).check()
    if not result.settled:
        return Outcome(None)
    # A condition of another kind is listed in its words, and so cannot pass for a printed one.
    return Outcome([c.expression or c.text for c in result.typed_conditions])


def check_counts(claim: Claim) -> Outcome:
    table = entry(claim["model"]).level_table(claim["levels"], "target")
    return Outcome(parts.rule(table), f"tried at {claim['levels']}")


def check_coefficient(claim: Claim) -> Outcome:
    jacobian = entry(claim["model"]).jacobian(using=claim["using"])
    named = (key for key, source in jacobian.sources.items() if source == claim["of"])
    return Outcome(next((jacobian.equations[key] for key in named), None))


def _printed_law(claim: Claim, which: str) -> Model:
    name = claim["model"]
    values = sources.read_document(sources.catalog_path(name))["published"][which]
    for old, new in claim.arguments.get("replace", {}).items():
        values = {key: str(value).replace(old, new) for key, value in values.items()}
    return Model(**entry(name).spec.to_document(), values=values)


def _exact_law(claim: Claim, which: str) -> ExactLaw:
    spec = _printed_law(claim, which).spec
    return read_law(Layout(spec), spec.values, which)


def check_pair(claim: Claim) -> Outcome:
    outcome = verify(_printed_law(claim, "first"), _printed_law(claim, "second"))
    return Outcome(outcome.valid, "checked exactly" if outcome else outcome.message.rstrip("."))


def check_observed(claim: Claim) -> Outcome:
    cells = pairs.observed_law(_exact_law(claim, "first"))
    return Outcome({cell: Fraction(cells[cell]) for cell in claim.printed})


def check_values(claim: Claim) -> Outcome:
    law = _exact_law(claim, claim["law"])
    queries = (Question.read(law.layout.spec, text).query for text in claim.printed)
    return Outcome({q.text: Fraction(str(law.value(q.cells[0][1]))) for q in queries})


def check_fixed(claim: Claim) -> Outcome:
    """Bound a query over all laws that share the printed observed law."""
    model, law = entry(claim["model"]), _exact_law(claim, "first")
    cells = list(law.layout.cells(law.layout.observed))
    columns: dict[str, list[str | None]] = {"count": [*pairs.observed_law(law).values()]}
    for k, name in enumerate(model.spec.variables):
        labels = [*model.spec.nodes[name].levels, None]
        columns[name] = [labels[cell[k]] for cell in cells]
    bounds = model.bounds(columns, claim["query"], counts="count")
    detail = f"its range is {bounds.lower:.6g} to {bounds.upper:.6g}"
    if bounds.upper - bounds.lower < _POINT:
        return Outcome(True, detail)
    low, high = bounds.attained or (0, 0)
    return Outcome(False if high - low > _POINT else None, detail)


def check_mean_squared_error(claim: Claim) -> Outcome:
    share = 1 - 1 / claim["replicates"]
    both = zip(map(float, claim["bias"]), map(float, claim["sd"]), strict=True)
    return Outcome([bias**2 + share * sd**2 for bias, sd in both])


def check_smaller_spread(claim: Claim) -> Outcome:
    """Say whether the pairwise spread is the smaller, if that is the same on every scale."""
    answers = {
        float(pairwise) < float(gee) * float(expression(scale).subs(expression("rho"), float(rho)))
        for scale in claim["scales"]
        for rho, row, pairwise in zip(claim["rho"], claim["gee"], claim["pairwise"], strict=True)
        for gee in row
    }
    if len(answers) > 1:
        return Outcome(None, "it depends on the conversion")
    return Outcome(answers.pop(), "on a common scale")


def _coarse(claim: Claim) -> tuple["coarse.Problem", "coarse.Data"]:
    problem = example(claim["model"])
    assert problem.data
    return problem, problem.data


def check_car(claim: Claim) -> Outcome:
    tables, condition = _coarse(claim)[0].coarsenings, claim["condition"]
    return Outcome(", ".join(name for name, table in tables.items() if getattr(table, condition)()))


def check_forced_row(claim: Claim) -> Outcome:
    forced = _coarse(claim)[0].coarsenings[claim["law"]].make_strong().forced
    return Outcome(sum(forced.values()) if forced else None)


def check_likelihoods(claim: Claim) -> Outcome:
    (problem, data), kind = _coarse(claim), claim.arguments.get("assumption")
    values = {
        name: coarse.profile(data, law, kind) if kind else coarse.face_value(data, law)
        for name, law in problem.laws.items()
    }
    return Outcome({name: value.exact for name, value in values.items()})


def check_maxima(claim: Claim) -> Outcome:
    (problem, data), kind = _coarse(claim), claim["assumption"]
    best = (name for name, law in problem.laws.items() if coarse.compatibility(data, law, kind))
    return Outcome(", ".join(best))


def check_orderings(claim: Claim) -> Outcome:
    data = _coarse(claim)[1]
    points = [*map(coarse.Polytope(data).vertex, itertools.permutations(data.states))]
    distinct = {tuple(point.values()) for point in points}
    return Outcome(len(points), f"they give {len(distinct)} distinct laws")


def check_estimate(claim: Claim) -> Outcome:
    problem, data = _coarse(claim)
    assert problem.family
    estimate = getattr(coarse.fit(data, problem.family), claim["assumption"])
    return Outcome({key: {**estimate.values, **estimate.law}[key] for key in claim.printed})


def check_factor(claim: Claim) -> Outcome:
    return Outcome(float(coarse.factor(_coarse(claim)[1], claim["support"]).value))
