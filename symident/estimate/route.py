"""A way from one query's checked derivation to its estimates, in a stack that others share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from symident.conditions import assumptions
from symident.estimate import precheck
from symident.estimate.estimates import GoodnessOfFit
from symident.estimate.functionals import compose
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.weights.heavy_weights import Overlap
from symident.estimate.weights.weighting import Weights
from symident.law.quadrature.expectations import cells
from symident.model.constructs import Construct
from symident.model.expressions import Expr, Names, interpret
from symident.model.queries import Query
from symident.model.spec import Spec
from symident.results import Result


@dataclass(frozen=True)
class Asked:
    """One query, the method that is to estimate it, and the time for each check."""

    spec: Spec
    query: Query
    method: str
    seconds: float
    may_assume: bool = False
    """Whether a derivation may assume what the families would have made needless."""
    assumed: list[str] = field(default_factory=list, compare=False)
    """What the derivations so far assume."""

    @cached_property
    def numbers(self) -> dict[str, Expr]:
        """The query's numbers under their labels. One such as E[Y | X] may have none."""
        return dict(cells(self.spec, self.query) or ())

    @property
    def declared(self) -> Result:
        """The result in the model as it is declared."""
        return precheck.result(self.spec, self.query, self.seconds)

    @property
    def result(self) -> Result:
        return self.derive(self.query)

    def derive(self, query: Query) -> Result:
        """Return a query's result, with a derivation that uses no family if there is one."""
        found = precheck.derivation(self.spec, query, self.seconds, self.may_assume)
        self.assumed.extend(each.text for each in assumptions(found.typed_conditions))
        return found


@dataclass(frozen=True)
class Answer:
    numbers: Mapping[str, Fitted]
    notes: Sequence[str] = ()
    test: GoodnessOfFit | None = None
    converged: bool = True
    errors: str = "sandwich"
    assumptions: Sequence[str] = ()
    """Those that the route learns only as it fits."""
    weights: Sequence[Weights] = ()
    """The weights that it used, whose working models and notes are reported."""
    overlaps: Sequence[Overlap] = ()
    """Those of any other chances that it divides by."""


class Route(ABC):
    """It is made with no data, and raises `UnjustifiedError` with the reason if it cannot apply."""

    understands = Construct.NONE
    """It is given no model with any other construct."""

    def __init__(self, asked: Asked) -> None:
        self.asked, self.spec = asked, asked.spec
        self.assumptions: list[str] = []
        """Each working model, as a clause."""
        self.numbers = asked.numbers
        self.ranges: dict[str, tuple[float, float]] = {}
        """The limits of the parameters that it reports."""
        self.regressions: list[tuple[str, Names]] = []
        """As those of `Weighted`."""
        self.unproved: Sequence[str] = ()
        """The parameters that it reports on the query's behalf, which need their own verdicts."""

    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        """Say whether a query is of its sort at all, so that its reason to refuse is of use."""
        return True

    @abstractmethod
    def fit(self, stack: Stack) -> Answer: ...

    def _no_spread(self, mean: Fitted) -> str:
        return (
            f"A mean or chance in {self.asked.query.text} is {float(mean):g} with no spread, as "
            "when an event never occurs. The intervals take that as known."
        )


def evaluate(expr: Expr, leaf: Callable[[Expr], Fitted]) -> Fitted:
    """Do a query's arithmetic on the estimates of its terms."""

    def number(term: Expr) -> Fitted:
        return Fitted.of(float(term)) if isinstance(term, Fraction) else leaf(term)

    return interpret(expr, number, compose)
