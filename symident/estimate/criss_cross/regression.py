"""What estimating equations are to fit: which conditional law, in which model, for which queries.

The law is the one that the queries name, or else one that the graph justifies. The model itself
serves if its families and tables give that law. If not, a working regression stands in, which is
saturated where everything given is finite.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from symident.errors import UnjustifiedError
from symident.estimate import coefficients, family_fit, justification
from symident.estimate.functionals import Average, Functional, OddsRatio, Term, regression_of
from symident.estimate.rows import is_saturated
from symident.estimate.space import known_values, space
from symident.estimate.weighted import Weighted
from symident.estimate.weights.working import WorkingModel, passed_over
from symident.law.closed_form.joint import ClosedFormLaw
from symident.law.quadrature.expectations import cells
from symident.law.quadrature.joint import QuadratureLaw, numeric
from symident.model.expressions import Parameter
from symident.model.names import listing, probability, quoted
from symident.model.queries import Query
from symident.model.query_reader import read_knowledge, resolve
from symident.model.question import Question
from symident.model.spec import Spec


class Regression(Weighted):
    """The law of `outcome` given `given`, from the factors of the nodes in `bearing`."""

    def __init__(self, spec: Spec, queries: Sequence[Query]) -> None:
        super().__init__(spec)
        asked = [Functional.of(spec, query) for query in queries]
        self.outcome, self.given, (self.needed, self.fitted) = _choose(spec, asked)
        self.evidence = probability([quoted(self.outcome)], map(quoted, self.given))
        bearing = ClosedFormLaw(spec).bearing([self.outcome], self.given)
        self._has_families = not spec.distributions.keys().isdisjoint(bearing)
        self.model, self.bearing = self._model(bearing)
        self.uses_model = self.model is numeric(spec, True)
        self._told = justification.without_mechanism(spec)
        fixed, equations = known_values(self._told) if self.uses_model else ({}, [])
        self.space, self.equations = space(self.model, fixed), [gap for _, gap in equations]
        self.is_linear = (
            self.bearing == (self.outcome,)
            and not equations
            and coefficients.predictors(self.model, self.outcome) is not None
        )
        """Whether the law is a link of linear predictors, so that one value of them fits."""
        self.names = {self.model.names[k] for n in self.bearing for k in self.model.owners[n]}
        self.outside, self.ranges = set(self.model.names) - self.names, self.space.ranges
        self.lists_law = any(not each.numbers for each in asked)
        self.lists_all = any(not each.terms and not each.numbers for each in asked)
        """Whether a query asks for the law's own parameters, and whether for the others too."""
        if self.lists_law and not family_fit.is_declared(spec, self.outcome, self.given):
            self.regressions.append((self.outcome, self.given))
        if self.lists_law and not self.uses_model and (taken := self.names & {*spec.parameters}):
            raise UnjustifiedError(
                f"{self.evidence} is not the regression to which {min(taken)} belongs, so what is "
                "given needs a value"
            )
        self.has_law = self.uses_model and not self.model.unrestricted
        """Whether it fits the law of all the variables."""
        if self.lists_all and not self.has_law:
            self.notes.append(f"These describe {self.evidence}, and not the whole law.")
        if self._told.known and not self.uses_model:
            self.notes.append(
                f"What is known of the variables plays no part in {self.evidence} here."
            )
        told = read_knowledge(self._told)
        if unused := [
            each.text for each in (*told.restrictions, *told.inequalities, *told.outlines)
        ]:
            self.notes.append(f"This method makes no use of {listing(dict.fromkeys(unused))}.")
        self._conditional: set[str] = set()
        for query, functional in zip(queries, asked, strict=True):
            self._read(query, functional)

    def unproved(self, label: str) -> Question | None:
        is_coefficient = self.is_linear and label in self.names
        if not self.uses_model or is_coefficient or label in self._conditional:
            return None
        return self._checked if label in (*self.model.names, *self.numbers) else None

    @cached_property
    def _checked(self) -> Question:
        """The model with its mechanism unrestricted, and the conditional as the only evidence."""
        nodes = {name: replace(node, family="") for name, node in self.spec.nodes.items()}
        nodes |= self._told.nodes
        spec = replace(self._told, nodes=nodes, monotone=self.spec.monotone)
        return Question.read(spec, "target", self.evidence)

    def _model(self, bearing: tuple[str, ...]) -> tuple[QuadratureLaw, tuple[str, ...]]:
        spec, x, model = self.spec, self.outcome, numeric(self.spec, True)
        others = {p for name in bearing for p in (name, *model.parents[name])} - {x, *self.given}
        if not others and all(name in model.factors for name in bearing):
            return model, bearing
        node, saturated = spec.nodes[x], is_saturated(spec, self.given)
        if node.dimension or (others and x in spec.distributions and not saturated):
            without = f" without {listing(spec.ordered(others))}" if others else ""
            raise UnjustifiedError(f"the families do not give {self.evidence}{without}")
        alone, assumptions = family_fit.working(spec, x, self.given)
        self.assumptions += assumptions
        free = WorkingModel(spec, quoted(x), self.given, "expit" if node.levels else "identity")
        self.notes += passed_over(spec, bearing, assumptions or [free.description])
        return numeric(alone, True), (x,)

    def _read(self, query: Query, asked: Functional) -> None:
        """Note a query's numbers, in the terms of the model that is fitted."""
        spec, law = self.spec, (self.outcome, self.given)
        conditional = all(law in _readings(spec, term) for term in asked.terms)
        names = [term.name for term in asked.terms if isinstance(term, Parameter)]
        means = [term for term in asked.terms if isinstance(term, Average)]
        nodes = {name for term in means for name in (*term.nodes(spec), *term.at)}
        nodes.update(*([*t.contrasts, *t.at] for t in asked.terms if isinstance(t, OddsRatio)))
        if (
            not nodes <= set(spec.variables)
            or not set(names) <= set(self.model.names if self.uses_model else ())
            or not (conditional or self.has_law or len(names) == len(asked.terms))
            or not (asked.terms or self.has_law or query.keyword)
        ):
            raise UnjustifiedError(
                f"it estimates {self.evidence}, which does not give {query.text}"
            )
        if not self.uses_model and not spec.nodes[self.outcome].levels and asked.numbers:
            if any(not term.above.is_Symbol or term.below != 1 for term in means):
                raise UnjustifiedError(f"with no family for {self.outcome}, it estimates its mean")
            if len(means) < len(asked.terms):
                if self._has_families:
                    raise UnjustifiedError(
                        f"its odds ratio would take {self.outcome} as normal, which the families "
                        "do not"
                    )
                self.assumptions.append(f"{self.evidence} is normal, with one variance")
        is_outline = means and len(means) == len(asked.terms) and not asked.numbers
        if is_outline and not self.uses_model and not regression_of(spec, query):
            raise UnjustifiedError(f"it estimates the mean of {self.outcome}, not {query.text}")
        if asked.numbers or (query.keyword == "target" and self.uses_model):
            fitted = self.model.spec  # A working regression has its own families.
            read = query if self.uses_model else resolve(fitted, query)
            self.numbers |= cells(fitted, read) or ()
        if conditional:
            self._conditional.update(asked.numbers)


def _readings(spec: Spec, term: Term) -> list[tuple[str, tuple[str, ...]]]:
    """Return each (outcome, given) of whose conditional law a term is a function."""
    if isinstance(term, OddsRatio):
        first, second = term.contrasts
        return [(x, spec.ordered([y, *term.at])) for x, y in ((first, second), (second, first))]
    if isinstance(term, Parameter):
        return []
    outcomes = set(term.nodes(spec)).difference(term.at)
    return [(outcomes.pop(), spec.ordered(term.at))] if len(outcomes) == 1 else []


def _choose(
    spec: Spec, asked: Sequence[Functional]
) -> tuple[str, tuple[str, ...], tuple[list[str], list[str]]]:
    readings = [_readings(spec, term) for each in asked for term in each.terms]
    named = [law for law in next(iter(readings), []) if all(law in each for each in readings)]
    names = sorted(spec.variables, key=lambda n: (n not in spec.indicator_of, -spec.position[n]))
    usual = [(x, tuple(v for v in spec.variables if v != x)) for x in names]
    if named and any(each.terms and not each.numbers for each in asked):
        usual = []
    elif not all(each.terms for each in asked):
        named = []
    errors = []
    for x, given in named + usual:
        if not {x, *given} <= set(spec.variables):
            errors.append(UnjustifiedError("it estimates the law of a variable given others"))
            continue
        try:
            return x, given, justification.weights(spec, x, given)
        except UnjustifiedError as error:
            errors.append(error)
    raise errors[0]
