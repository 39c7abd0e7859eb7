"""Ask the checker before estimating. A verdict is kept, so that a second fit does not ask again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from symident import budget
from symident.certificates.arguments import BySteps
from symident.errors import InputError, LimitError
from symident.estimate import coefficients, knowns
from symident.estimate.weights import weighting_known
from symident.identify import planner
from symident.law.quadrature.joint import numeric
from symident.model.expressions import Mediated, Parameter, leaves
from symident.model.queries import Conditional, Query
from symident.model.query_reader import read_query, resolve, settled, statements
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import Result, Verdict

_UNASKED_SHARE = 0.2
_ADVICE = (
    "`symident bounds` gives the range if the variables have levels or limits, and "
    "`symident suggest` what would fix it."
)


class Precheck:
    """Verdicts on one model, with what it knows, from the evidence that its question names."""

    def __init__(self, question: Question, seconds: float, varied: Sequence[str] = ()) -> None:
        """`varied` names the known quantities whose values a grid varies."""
        self.question, self.spec, self._seconds = question, question.spec, seconds
        self._varied = knowns.given_values(self.spec, varied)
        self.coefficients = set() if question.using else coefficients.identified(self.spec)
        """The parameters that need no check."""
        self._results: dict[Query, Result] = {}
        self._is_slow = False

    def read(self, text: str) -> Query:
        """Return the meaning of a label or a keyword in this model."""
        return _read(self.spec, text)

    def check(self, query: Query) -> Result:
        """Return a query's verdict. If parameters are the whole law, one check may settle all."""
        spec = self.spec
        is_whole = len(spec.distributions) == len(spec.nodes) and not self.question.using
        if is_whole and spec.parameters and not self._is_read_off(query):
            together = self._check(self.read("parameters"))
            if together.settled and not _lacks_formula(query):
                return replace(together, query=query.text)
        return self._check(query)

    def objection(self, query: Query) -> str | None:
        """Say why a query may have no estimate, or return None if it may have one."""
        result = self.check(query)
        if result.verdict == Verdict.NOT_IDENTIFIED:
            return not_identified(self.question.using)
        return result.notes[-1] if _lacks_formula(query) else None

    def parameter(self, name: str) -> Result:
        """Return the verdict on a named parameter or a table's entry.

        The full law gives every entry but those that hold a latent, which no query can name.
        """
        spec, model = self.spec, numeric(self.spec)
        if name in self.coefficients:
            return Result(name, Verdict.GENERIC, "")
        if name in self._frequencies:
            return Result(name, Verdict.IDENTIFIED, "")
        is_latent = name not in spec.parameters and any(
            model.names[k] == name
            for node, positions in model.owners.items()
            if {node, *model.parents[node]}.intersection(spec.latents)
            for k in positions
        )
        if is_latent and spec.parameters:  # The checker's `parameters` are then the named ones.
            return Result(name, Verdict.UNDECIDED, "")
        law = "target" if self.question.using else "full"
        keyword = "parameters" if is_latent or name in spec.parameters else law
        together = self.check(self.read(keyword))
        if together.settled:
            return together
        if name in together.entries and together.entries[name] != Verdict.UNDECIDED:
            return replace(together, verdict=together.entries[name])
        if together.verdict == Verdict.LOCAL:
            return together if is_latent else self.among(name, together)
        if is_latent:
            return replace(together, verdict=Verdict.UNDECIDED)
        return self.check(self.read(name))

    def among(self, name: str, together: Result) -> Result:
        """Return the verdict on one of some local parameters. It may be the same in all roots."""
        if together.entries.get(name, Verdict.UNDECIDED) != Verdict.UNDECIDED:
            return replace(together, verdict=together.entries[name])
        if together.timed_out or self._is_slow:
            return together
        alone = self.glance(self.read(name))
        self._is_slow = alone.timed_out
        return alone if alone.verdict in (Verdict.IDENTIFIED, Verdict.GENERIC) else together

    def glance(self, query: Query) -> Result:
        """Return the verdict on what nobody asked for, as far as a short check shows it."""
        if query in self._results or self._is_read_off(query):
            return self._check(query)
        return _check(self.question, query, self._seconds * _UNASKED_SHARE)

    def follow_from_target(self, names: Iterable[str]) -> bool:
        """Say whether a named mechanism identifies the target law, and that law some parameters."""
        if not (self.spec.mechanism and coefficients.of_target_law(self.spec).issuperset(names)):
            return False
        return self.glance(self.read("target")).verdict == Verdict.IDENTIFIED

    @cached_property
    def _frequencies(self) -> set[str]:
        return set() if self.question.using else coefficients.always_seen_entries(self.spec)

    def _check(self, query: Query) -> Result:
        """Once one check has run out of time, the others get a tenth as long."""
        if self._is_read_off(query):
            return Result(query.text, Verdict.GENERIC, "")
        if query not in self._results and (shared := self._at_every_value(query)):
            self._results[query] = shared
        if query not in self._results:
            slow = any(result.timed_out for result in self._results.values())
            seconds = self._seconds / (10 if slow else 1)
            found = _check(self.question, query, seconds)
            if found.verdict == Verdict.UNDECIDED and not found.timed_out:
                found = self._with_any_law(query, seconds) or found
            self._results[query] = found
        return self._results[query]

    def _with_any_law(self, query: Query, seconds: float) -> Result | None:
        """Return a verdict with no exceptions, where a law that is set to numbers may be any."""
        if self.question.using or not (larger := weighting_known.unvalued(self.spec)):
            return None
        found = result(larger, resolve(larger, query), seconds)
        return found if found.verdict == Verdict.IDENTIFIED and not found.conditions else None

    def _at_every_value(self, query: Query) -> Result | None:
        """Return one verdict for a whole grid, if it has no exceptions.

        A generic or a conditional verdict may fail at a special value, such as 0.
        """
        if not self._varied or knowns.certainties(self.question.knowledge):
            return None
        try:
            general = self.question.on(knowns.with_values(self.spec, dict.fromkeys(self._varied)))
            result = _check(general, query, self._seconds * _UNASKED_SHARE)
        except InputError:
            return None
        return result if result.verdict == Verdict.IDENTIFIED and not result.conditions else None

    def _is_read_off(self, query: Query) -> bool:
        """Say whether a query is made of the coefficients of plain regressions alone."""
        if not self.coefficients:
            return False
        if query.keyword == "parameters":
            return self.coefficients.issuperset(self.spec.parameters)
        terms = [leaf for _, expr in query.cells for leaf in leaves(expr)]
        return bool(terms) and all(
            isinstance(term, Parameter) and term.name in self.coefficients for term in terms
        )


def result(spec: Spec, query: Query, seconds: float) -> Result:
    """Return the checker's own result on a query."""
    return _check(read_question(spec, query.text), query, seconds, is_whole=True)


def derivation(spec: Spec, query: Query, seconds: float, may_assume: bool = False) -> Result:
    """Return a query's result in the model without its families, if that identifies it too.

    That model is the larger, so its steps hold. A family then only replaces a working model.
    So is the model in which a law that is set to numbers is known at any value. With
    `may_assume`, a conditional verdict in the model without families will do.
    """
    declared = result(spec, query, seconds)
    is_plain = declared.certificate and isinstance(declared.certificate.argument, BySteps)
    if not is_plain and (larger := weighting_known.unvalued(spec)):
        found = derivation(larger, resolve(larger, query), seconds)
        if found.verdict == Verdict.IDENTIFIED and found.steps:
            return found
    if is_plain or not spec.distributions or spec.is_cut_off or spec.has_other_zeros:
        return declared
    plain = spec.without_families()
    dropped = set(spec.parameters).difference(plain.parameters)
    if query.keyword == "parameters" or not dropped.isdisjoint(query.names):
        return declared
    known = (text for text, each in statements(spec).items() if dropped.isdisjoint(each.names))
    plain = settled(replace(plain, known=tuple(known), values={}))
    try:
        found = result(plain, resolve(plain, query), seconds)
    except InputError:  # Such as a component of a vector, which only its family declares.
        return declared
    if found.verdict == Verdict.CONDITIONAL:
        return found if may_assume else declared
    return found if found.verdict in (Verdict.IDENTIFIED, Verdict.GENERIC) else declared


def not_identified(using: Conditional | None = None) -> str:
    """Say that a quantity is not identified, and what may help."""
    if using:
        return (
            f"Not determined by {using.text}, which is all that this method uses. `symident "
            f'known-sets --using "{using.text}"` lists what must be known; see also `suggest` and '
            "`bounds`."
        )
    return f"Not identified: laws that differ in it can give the same data. {_ADVICE}"


def _lacks_formula(query: Query) -> bool:
    """Say whether a query holds a natural effect for which the mediation formula fails."""
    terms = (leaf for _, expr in query.cells for leaf in leaves(expr))
    return any(isinstance(term, Mediated) and term.covariates is None for term in terms)


_read = lru_cache(maxsize=1_024)(read_query)
read_question = lru_cache(maxsize=64)(Question.read)
"""Repeated fits of one model, as in a simulation, read it once."""


def _check(question: Question, query: Query, seconds: float, is_whole: bool = False) -> Result:
    """A check of `parameters` for its verdict alone need not simulate the mechanism's class."""
    spec, describes = replace(question.spec, notes=()), is_whole or query.keyword != "parameters"
    return _verdict(replace(question, spec=spec, query=query), seconds, describes)


@lru_cache(maxsize=1_024)
def _verdict(question: Question, seconds: float, describes: bool) -> Result:
    """The graph's rules take a known logarithm as it is. The rank needs a fraction in its place."""
    text, rational = question.query.text, question.spec
    if not question.needs_densities:
        rational = knowns.with_rational_constants(question.spec)
    try:
        with budget.allow(seconds):
            result = planner.check(question, describes=describes)
            if result.verdict == Verdict.UNDECIDED and rational is not question.spec:
                return planner.check(question.on(rational), describes=describes)
            return result
    except LimitError as error:  # Too large for the checker is not too large to fit.
        return Result(text, Verdict.UNDECIDED, "", notes=(str(error),))
    except InputError:
        certain = knowns.certainties(question.knowledge)
        if not certain:
            raise
        note = f"A verdict needs every probability above 0, which {certain[0]} rules out."
        return Result(text, Verdict.UNDECIDED, "", notes=(note,))
