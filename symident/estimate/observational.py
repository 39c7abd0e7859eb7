"""The routes to a query with no intervention: valid complete cases, and weights."""

from contextlib import suppress
from dataclasses import replace

from symident.errors import UnjustifiedError
from symident.estimate import functionals
from symident.estimate.family_fit import is_declared
from symident.estimate.route import Asked
from symident.estimate.space import known_values
from symident.estimate.stacked import Fitted, Stack
from symident.estimate.terms import Law, Terms
from symident.estimate.weights.weighting import Weighting, Weights
from symident.identify.selection.regressions import outcome_of
from symident.model import independence
from symident.model.constructs import Construct
from symident.model.expressions import Parameter
from symident.model.names import listing
from symident.model.queries import Query
from symident.model.query_reader import read_query
from symident.model.question import Question
from symident.results import Result, Verdict


class CompleteCases(Terms):
    """The units in which a query's variables are seen, where the checker says that they give it."""

    def __init__(self, asked: Asked) -> None:
        if asked.query.is_causal:
            raise UnjustifiedError(f"{asked.query.text} is causal")
        self._refuse_biased(asked, asked.query)
        super().__init__(asked)
        names = self.spec.ordered({n for law in self.laws for n in law.targets + law.given})
        self.seen = self.spec.indicator_levels(independence.needed_seen(self.spec, names))
        if self.seen:
            text = asked.query.text
            if outcome := text in self.spec.parameters and outcome_of(self.spec, text):
                text = f"what is shown of the family of {outcome}"
            self.notes.append(f"The units with {listing(names)} seen give {text} with no bias.")

    def _need(self, law: Law, is_modelled: bool) -> None:
        """Selection may keep a slope and move the intercept, which must then be free."""
        known = known_values(self.spec)[0]
        if is_modelled or any(outcome_of(self.spec, name) in law.targets for name in known):
            self._refuse_biased(self.asked, read_query(self.spec, law.text))

    def _weights(self, stack: Stack, law: Law, found: dict[Weighting, Weights]) -> Fitted:
        return Fitted.of(stack.rows.marks(self.seen) & stack.rows.marks(dict(law.at)))

    def _is_likelihood(self) -> bool:
        terms = (term for expr in self.numbers.values() for term in functionals.terms_of(expr))
        are_parameters = all(isinstance(term, Parameter) for term in terms)
        declared = [is_declared(self.spec, law.targets[0], law.given) for law in self.families]
        return are_parameters and declared == [True]

    @staticmethod
    def _refuse_biased(asked: Asked, query: Query) -> None:
        are_valid = replace(asked, query=query).declared.complete_cases
        if not are_valid:
            doubt = "are not known to give" if are_valid is None else "can bias"
            raise UnjustifiedError(f"the complete cases {doubt} {query.text}")


class Observational(Terms):
    """Weights along the query's own formula, or along that of a law which it needs."""

    understands = (
        Terms.understands | Construct.ZERO | Construct.CAUSING_INDICATOR | Construct.SAMPLES
    )

    def __init__(self, asked: Asked) -> None:
        self.weightings: dict[Law, Weighting] = {}
        super().__init__(asked)

    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        return not asked.query.is_causal

    def weighting(self, result: Result) -> Weighting:
        return Weighting(self.spec, result)

    def _need(self, law: Law, is_modelled: bool) -> None:
        for weighting in self.weightings.values():
            with suppress(UnjustifiedError):
                return self._take(law, weighting)
        query = self.asked.query
        if query.keyword != "parameters" and query.names.isdisjoint(self.spec.parameters):
            try:
                return self._take(law, self.weighting(self.asked.result))
            except UnjustifiedError:
                if not law.targets:
                    raise
        result = self.asked.derive(read_query(self.spec, law.text))
        if result.verdict == Verdict.NOT_IDENTIFIED:
            raise UnjustifiedError(f"it would need {law.text}, which is not identified")
        return self._take(law, self.weighting(result))

    def _take(self, law: Law, weighting: Weighting) -> None:
        weighting.law_within(*law)
        self.weightings[law] = weighting

    def _weights(self, stack: Stack, law: Law, found: dict[Weighting, Weights]) -> Fitted:
        weighting = self.weightings[law]
        if weighting not in found:
            found[weighting] = weighting.fit(stack)
        return found[weighting].within(*law)


class WholeSample(Observational):
    """Weights in one sample that sees everything, if the formula for all the samples has none."""

    @classmethod
    def is_for(cls, asked: Asked) -> bool:
        return super().is_for(asked) and any(map(asked.spec.is_whole, asked.spec.samples))

    def weighting(self, result: Result) -> Weighting:
        question = Question.read(self.spec, result.query)
        if not question.is_same_without_samples:
            return super().weighting(result)
        plain = question.without_samples()
        return Weighting(self.spec, replace(self.asked, spec=plain.spec).derive(plain.query))
