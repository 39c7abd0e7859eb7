"""The routes of `gmm`: a query from the weights that solve moment equations, or their mechanism."""

from symident.certificates.arguments import BySteps
from symident.certificates.odds import ByCallback, ByMoments
from symident.checker.findings import WrongError
from symident.checker.odds import callbacks, moments
from symident.errors import UnjustifiedError, UnsettledError
from symident.estimate.moments import ByEquations, MomentWeighting
from symident.estimate.observational import Observational
from symident.estimate.route import Answer, Asked, Route, evaluate
from symident.estimate.selection import known_parameters
from symident.estimate.stacked import Fitted, Stack
from symident.formula.moments import condition
from symident.identify.odds import engines
from symident.model.constructs import Construct
from symident.model.expressions import Expr, Parameter, leaves
from symident.model.names import listing
from symident.model.question import Question
from symident.results import Result

UNDERSTOOD = ~Construct.CAUSING_INDICATOR


def weighting(route: Route, result: Result) -> MomentWeighting:
    """Return the weights of a result's derivation, or else of checked moment equations.

    A verdict may rest on algebra, or on the variables' families, where moment equations would
    serve too. What those need of the law is then added to the route's assumptions.
    """
    question = Question.read(route.spec, result.query)
    argument = result.certificate.argument if result.certificate else None
    if isinstance(argument, ByEquations):
        return MomentWeighting(question, result, argument)
    if isinstance(argument, BySteps) and not isinstance(route, Mechanism):
        return MomentWeighting(question, result, None)
    found = _checked(question)
    for step in found.steps if isinstance(found, ByMoments) else ():
        if step.support:
            route.assumptions.append(f"the equations for {step.response} have no other root")
        elif step.shadow or step.instrument:
            route.assumptions.append(condition(question, step).text)
    return MomentWeighting(question, result, found)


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


class Mechanism(Route):
    """Functions of the parameters in the families of the responses."""

    understands = UNDERSTOOD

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
