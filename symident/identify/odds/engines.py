"""Solve the responses' moment equations one response at a time, and weight by the solutions."""

from collections.abc import Callable, Iterator

from symident import budget
from symident.certificates.odds import ByCallback, ByMoments, Moments
from symident.formula import moments as wording
from symident.identify.facts import Continuum, Fact, Facts, Isolated, Note, Proviso, Unique
from symident.identify.odds import callbacks, rank
from symident.identify.odds.equations import MomentEquations
from symident.identify.odds.uniqueness import by_convexity, by_instrument, by_monotone_ratio
from symident.model.constructs import Construct, understands
from symident.model.question import Question
from symident.verdicts import Verdict

Solver = Callable[[MomentEquations, Moments], Moments | None]

_UNDERSTOOD = ~Construct.CAUSING_INDICATOR
_LIGHT = "the rank speaks of laws with light tails"
_NEAR = f"{_LIGHT}, and of mechanisms near the true one"


@understands(_UNDERSTOOD)
def matched(question: Question, facts: Facts) -> Iterator[Fact]:
    """Find a mechanism that depends on what it hides, where the evidence matches all its terms."""
    spec = question.spec
    if facts.verdict == Verdict.IDENTIFIED or facts.has(Continuum) or question.using:
        return
    nodes = map(spec.node, spec.distributions)
    selective = {x.name for x in nodes if spec.samples or set(x.indicates).intersection(x.parents)}
    argument = _solved(MomentEquations(question), by_convexity) if selective else None
    if argument and any(step.response in selective for step in argument.steps):
        yield _formula(question, argument)


@understands(_UNDERSTOOD)
def last_resorts(question: Question, facts: Facts) -> Iterator[Fact]:
    """Answer what the families' own equations leave undecided, as strongly as can be."""
    if facts.has(Unique, Continuum, Isolated) or question.using:
        return
    equations = MomentEquations(question)
    argument = _solved(equations, by_convexity) or _solved(equations, by_convexity, by_instrument)
    unassuming = dict(equations.found)
    if argument := argument or _solved(equations, by_convexity, by_instrument, by_monotone_ratio):
        yield _formula(question, argument)
        return
    equations.found = unassuming
    if argument := _solved(equations, by_convexity, by_instrument, rank.by_rank):
        yield Isolated(argument=argument)
        yield Proviso(_NEAR)


@understands(~(Construct.SAMPLES | Construct.CAUSING_INDICATOR))
def callback(question: Question, facts: Facts) -> Iterator[Fact]:
    """Find the whole law from two attempts that depend alike on what is hidden."""
    if facts.verdict == Verdict.IDENTIFIED or facts.has(Continuum) or question.using:
        return
    if argument := callbacks.argument(question):
        text = "\n".join(wording.callback_lines(question, argument))
        yield Unique(text, everywhere=True, argument=argument)


@understands(Construct.FUNCTION)
def too_few(question: Question, facts: Facts) -> Iterator[Fact]:
    """Refute a query where the mechanism has more unknowns than the data have equations."""
    if facts.has(Unique, Continuum, Isolated) or question.using:
        return
    if argument := rank.too_few(MomentEquations(question)):
        note = wording.shortfall(question, argument.step)
        yield Continuum(theorem=note, argument=argument)
        yield Note(note)
        yield Proviso(_LIGHT)


def mechanisms(question: Question) -> ByMoments | ByCallback | None:
    """Return the argument that assumes least, for an estimate. The checker has yet to see it."""
    if argument := callbacks.argument(question):
        return argument
    equations = MomentEquations(question)
    return (
        _solved(equations, by_convexity)
        or _solved(equations, by_convexity, by_instrument)
        or _solved(equations, by_convexity, by_instrument, by_monotone_ratio)
        or _solved(equations, by_convexity, by_instrument, rank.by_rank)
    )


def _solved(equations: MomentEquations, *solvers: Solver) -> ByMoments | None:
    """Find responses, each by the first solver that finds any, until they give the query."""
    spec = equations.spec
    zeros = ((node, zero) for node in spec.nodes.values() for zero in node.zeros)
    if spec.is_cut_off or any(
        not node.indicates or zero.level == node.seen for node, zero in zeros
    ):
        return None
    while not (argument := equations.argument()):
        budget.check()
        left = [name for name in equations.responses if name not in equations.found]
        options = [moments for name in left for moments in equations.of(name)]
        steps = (solve(equations, moments) for solve in solvers for moments in options)
        if not (step := next(filter(None, steps), None)):
            return None
        equations.found[step.response] = step
    return argument


def _formula(question: Question, argument: ByMoments) -> Unique:
    steps = (step for step in argument.steps if step.shadow or step.instrument)
    conditions = (wording.condition(question, step) for step in steps)
    text = "\n".join(wording.lines(question, argument))
    return Unique(text, tuple(conditions), everywhere=True, argument=argument)
