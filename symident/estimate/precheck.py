"""Ask the checker before estimating. A verdict is kept, so that a second fit does not ask again."""

import json
from dataclasses import dataclass, field, replace
from functools import lru_cache

from symident import budget
from symident.errors import InputError, LimitError
from symident.estimate import coefficients, knowns
from symident.estimate.space import certainties
from symident.identify import planner
from symident.law.quadrature.joint import numeric
from symident.model.expressions import Mediated, Parameter, leaves
from symident.model.families import Definitions, definitions
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Result, Verdict

_UNASKED_SHARE = 0.2
_ADVICE = (
    "`symident bounds` gives the range in a categorical model, and "
    "`symident suggest` what would fix it."
)


@dataclass(frozen=True)
class Keyed:
    """A model as the key of a cache. What it asks, and its values, play no part."""

    key: str
    families: Definitions
    spec: Spec = field(compare=False)

    @classmethod
    def of(cls, spec: Spec) -> "Keyed":
        key = json.dumps([spec.to_document(), spec.using], default=str)
        return cls(key, definitions(), spec)


class Gate:
    """Verdicts on one model."""

    def __init__(self, spec: Spec, seconds: float) -> None:
        self.spec, self._seconds = spec, seconds
        self._model = Keyed.of(spec)
        self.coefficients = coefficients.identified(spec)
        """The parameters that need no check."""
        self._results: dict[str, Result] = {}

    def check(self, query: str) -> Result:
        """Return a query's verdict. If parameters are the whole law, one check may settle all."""
        spec = self.spec
        is_whole = len(spec.distributions) == len(spec.nodes) and not spec.using
        if is_whole and spec.parameters and not self._is_read_off(query):
            together = self._check("parameters")
            if together.settled and not self._lacks_formula(query):
                return replace(together, query=query)
        return self._check(query)

    def objection(self, query: str) -> str | None:
        """Say why a query may have no estimate, or return None if it may have one."""
        result = self.check(query)
        if result.verdict == Verdict.NOT_IDENTIFIED:
            return not_identified(self.spec.using)
        return result.notes[-1] if self._lacks_formula(query) else None

    def parameter(self, name: str) -> Result:
        """Return the verdict on a named parameter or a table's entry.

        The full law gives every entry but those that hold a latent, which no query can name.
        """
        spec, model = self.spec, numeric(self.spec)
        if name in self.coefficients:
            return Result(name, Verdict.GENERIC, "")
        is_latent = name not in spec.parameters and any(
            model.names[k] == name
            for node, own in model.owners.items()
            if {node, *model.parents[node]}.intersection(spec.latents)
            for k in own
        )
        if is_latent and spec.parameters:  # The checker's `parameters` are then the named ones.
            return Result(name, Verdict.UNDECIDED, "")
        law = "target" if spec.using else "full"
        together = self.check("parameters" if is_latent or name in spec.parameters else law)
        if together.settled:
            return together
        if name in together.entries and together.entries[name] != Verdict.UNDECIDED:
            return replace(together, verdict=together.entries[name])
        if together.verdict == Verdict.LOCAL:
            return together
        return replace(together, verdict=Verdict.UNDECIDED) if is_latent else self.check(name)

    def glance(self, query: str) -> Result:
        """Return the verdict on what nobody asked for, as far as a short check shows it."""
        if query in self._results or self._is_read_off(query):
            return self._check(query)
        return _check(self._model, query, self._seconds * _UNASKED_SHARE)

    def _check(self, query: str) -> Result:
        """Once one check has run out of time, the others get a tenth as long."""
        if self._is_read_off(query):
            return Result(query, Verdict.GENERIC, "")
        if query not in self._results:
            slow = any(result.timed_out for result in self._results.values())
            self._results[query] = _check(self._model, query, self._seconds / (10 if slow else 1))
        return self._results[query]

    def _is_read_off(self, query: str) -> bool:
        """Say whether a query is made of the coefficients of plain regressions alone."""
        if not self.coefficients:
            return False
        if query.lower() == "parameters":
            return self.coefficients.issuperset(self.spec.parameters)
        terms = [leaf for _, expr in read_query(self.spec, query).cells for leaf in leaves(expr)]
        return bool(terms) and all(
            isinstance(term, Parameter) and term.name in self.coefficients for term in terms
        )

    def _lacks_formula(self, query: str) -> bool:
        """Say whether a query holds a natural effect for which the mediation formula fails."""
        terms = (leaf for _, expr in read_query(self.spec, query).cells for leaf in leaves(expr))
        return any(isinstance(term, Mediated) and term.covariates is None for term in terms)


def not_identified(using: str = "") -> str:
    if using:
        return (
            f"Not determined by {using}, which is all that this method uses. `symident known-sets "
            f'--using "{using}"` lists what must be known; see also `suggest` and `bounds`.'
        )
    return f"Not identified: laws that differ in it can give the same data. {_ADVICE}"


@lru_cache(maxsize=1_024)
def _check(model: Keyed, query: str, seconds: float) -> Result:
    """The graph's rules take a known logarithm as it is. The rank needs a fraction in its place."""
    spec = replace(model.spec, queries=(query,), notes=())
    rational = knowns.with_rational_constants(spec)
    try:
        with budget.allow(seconds):
            result = planner.check(Question.read(spec, spec.queries[0], spec.using), 0)
            if result.verdict == Verdict.UNDECIDED and rational is not spec:
                return planner.check(
                    Question.read(rational, rational.queries[0], rational.using), 0
                )
            return result
    except LimitError as error:  # Too large for the checker is not too large to fit.
        return Result(query, Verdict.UNDECIDED, "", notes=(str(error),))
    except InputError:
        if not (certain := certainties(model.spec)):
            raise
        note = f"A verdict needs every probability above 0, which {certain[0]} rules out."
        return Result(query, Verdict.UNDECIDED, "", notes=(note,))
