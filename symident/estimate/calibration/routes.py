"""The routes of `gmm`: a query from the weights that solve moment equations, or their mechanism."""

from dataclasses import replace

from symident.certificates.arguments import BySteps, WithoutSamples
from symident.certificates.odds import ByCallback, ByMoments
from symident.checker.findings import WrongError
from symident.checker.odds import callbacks, moments
from symident.errors import UnjustifiedError, UnsettledError
from symident.estimate import precheck
from symident.estimate.calibration.moments import ByEquations, MomentWeighting
from symident.estimate.calibration.selection import known_parameters
from symident.estimate.causal.effects import Effects
from symident.estimate.observational import Observational
from symident.estimate.route import Answer, Asked, Route, evaluate
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.weights import weighting_known
from symident.formula.moments import condition
from symident.identify.odds import engines
from symident.model.constructs import Construct
from symident.model.expressions import Expr, Parameter, leaves
from symident.model.names import listing
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Result

UNDERSTOOD = ~Construct.CAUSING_INDICATOR


def weighting(route: Route, result: Result) -> MomentWeighting:
    """Return the weights of a result's derivation, or of one in which a known law is any law."""
    try:
        return _weighting(route, route.spec, result)
    except UnjustifiedError:
        larger = weighting_known.unvalued(route.spec)
        if larger is None:
            raise
    result = precheck.derivation(larger, read_query(larger, result.query), route.asked.seconds)
    found = _weighting(route, larger, result)
    route.assumptions += result.conditions
    return found


def _weighting(route: Route, spec: Spec, result: Result) -> MomentWeighting:
    """A verdict may rest on algebra, or on the variables' families, where moment equations would
    serve too. What those need of the law is then added to the route's assumptions.
    """
    question, valued = (Question.read(each, result.query) for each in (spec, route.spec))
    argument = result.certificate.argument if result.certificate else None
    argument = argument.argument if isinstance(argument, WithoutSamples) else argument
    if isinstance(argument, ByEquations):
        return MomentWeighting(valued, result, argument)
    is_algebraic = any(step["kind"] == "algebraic" for step in result.steps)
    if isinstance(argument, BySteps) and not is_algebraic and not isinstance(route, Mechanism):
        return MomentWeighting(valued, result, None)
    found = _checked(question)
    for step in found.steps if isinstance(found, ByMoments) else ():
        if step.support:
            route.assumptions.append(f"the equations for {step.response} have no other root")
        elif step.shadow or step.instrument:
            route.assumptions.append(condition(question, step).text)
    return MomentWeighting(valued, replace(result, certificate=None), found)


def _checked(question: Question) -> ByMoments | ByCallback:
    argument = engines.mechanisms(question)
    try:
        if isinstance(argument, ByCallback):
            callbacks.one_value(question, argument)
        elif argument is None:
            raise UnjustifiedError(f"no moment equations are known to give {question.query.text}")
        elif any(step.support for step in argument.steps):
            moments.motion(question, argument)
        else:
            moments.one_value(question, argument)
    except (WrongError, UnsettledError) as error:
        raise UnjustifiedError(f"in its moment equations, {str(error).rstrip('.')}") from None
    return argument


class Calibrated(Observational):
    understands = UNDERSTOOD

    def weighting(self, result: Result) -> MomentWeighting:
        return weighting(self, result)


class CalibratedEffects(Effects):
    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        return asked.query.is_causal

    def weighting(self, result: Result) -> MomentWeighting:
        return MomentWeighting(Question.read(self.spec, result.query), result, None)


class Mechanism(Route):
    """Functions of the parameters in the families of the responses."""

    understands = UNDERSTOOD

    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        """Say whether a query holds parameters alone, and some response's family holds one."""
        spec, query = asked.spec, asked.query
        names = spec.parameters if query.keyword == "parameters" else query.names
        laws = (law for law in spec.distributions.values() if law.chance is not None)
        held = {
            x.name for law in laws for each in law.arguments.values() for x in each.free_symbols
        }
        return (not query.nodes or query.keyword == "parameters") and not held.isdisjoint(names)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.known = {x.name: float(value) for x, value in known_parameters(self.spec).items()}
        self.notes: list[str] = []
        is_all = asked.query.keyword == "parameters"
        names = {
            x.name
            for expr in self.numbers.values()
            for x in leaves(expr)
            if isinstance(x, Parameter)
        }
        if not is_all and (asked.query.nodes or not names):
            raise UnjustifiedError(f"{asked.query.text} is not of the mechanism alone")
        self.weighting = weighting(self, asked.declared)
        left = [x for x in self.spec.parameters if x not in (*self.weighting.solvers, *self.known)]
        if is_all:
            self.numbers = {
                x: Parameter(x) for x in self.spec.parameters if x in self.weighting.solvers
            }
            self.notes += [f"This method leaves out {listing(left)}."] if left else []
        if not self.numbers or names.intersection(left):
            raise UnjustifiedError(f"{asked.query.text} is not of the mechanism alone")

    def fit(self, stack: Stack) -> Answer:
        weights = self.weighting.fit(stack)

        def parameter(term: Expr) -> Fitted:
            assert isinstance(term, Parameter)
            if term.name in self.known:
                return Fitted.of(self.known[term.name])
            bound, block = weights.once(self.weighting.solvers[term.name])
            place = bound.model.parameters.index(term.name)
            return Fitted.of(float("nan")) if place in block.loose else block.coefficient(place)

        numbers = {label: evaluate(expr, parameter) for label, expr in self.numbers.items()}
        return Answer(numbers, self.notes, weights=[weights])
