"""One law of a model with families: numbers for the parameters, and formulas for the rest.

A law is accepted only if all that its families need positive is so at every value of the parents.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import sympy
from sympy import Expr

from symident.algebra import closed_forms
from symident.algebra.analytic import ball
from symident.checker.families.densities import Densities, State
from symident.checker.families.domain import Domain
from symident.checker.families.open_latents import without_open_latents
from symident.checker.findings import WrongError
from symident.errors import InputError
from symident.model import query_text
from symident.model.arguments import Reader
from symident.model.certain_events import levels_left, uncertain_forms
from symident.model.declarations import read_interval, read_values
from symident.model.families import Distribution, bernoulli, categorical
from symident.model.functions import symbol, write
from symident.model.names import probability, quoted, unspaced
from symident.model.spec import Spec


class GivenLaw(Densities):
    """A valid law. Whatever it leaves `unrestricted` may be given any law.

    Parameters
    ----------
    spec : Spec
    values : mapping
        Each parameter's value, and formulas such as "P(R_Y=1|X,R_X=0)" = "exp(-X^2)/2".
    which : str
        What errors call the law.
    needs_mechanism : bool
        Whether every indicator with no family must have a formula.
    """

    def __init__(
        self, spec: Spec, values: Mapping[str, object], which: str, needs_mechanism: bool = True
    ) -> None:
        spec, values = _with_variables_given(spec, values)
        declared = Densities(spec, mechanisms=False).parameters
        super().__init__(spec, False, read_parameters(declared, values, f"The {which} law"))
        free = [name for name in spec.indicators if needs_mechanism and name in self.unrestricted]
        self.which, names = which, {unspaced(s.name) for s in declared}
        rules = [_rule(spec, str(k), str(x)) for k, x in values.items() if unspaced(k) not in names]
        self.rules = {name: [rule[1:] for rule in rules if rule[0] == name] for name in free}
        self.unrestricted = [name for name in self.unrestricted if name not in free]
        for name, text in spec.ranges.items():
            low, high = read_interval(name, text)
            for side, end in (symbol(name) - low, low), (high - symbol(name), high):
                if end.is_finite:
                    words = f"the upper limit of {name} minus {name}"
                    words = f"{name} minus its lower limit" if end is low else words
                    self._require_positive(self.at(side, {}), words)
        for name in (name for name in spec.nodes if name not in self.unrestricted):
            for state in self.states(self.parents[name], {}):
                if self.has_choice(name, state):
                    self._require_valid(name, state)

    @cached_property
    def domain(self) -> Domain:
        """What draws values of the variables."""
        return Domain(self)

    def response(self, name: str, state: State) -> Expr:
        """Return the chance that an indicator with a formula says "seen"."""
        matching = [x for at, x in self.rules[name] if all(state[n] == at[n] for n in at)]
        if len(matching) != 1:
            raise InputError(
                f"The {self.which} law must give the response probability of {name} once for each "
                "level of its parents."
            )
        return self.at(matching[0], {parent: state[parent] for parent in self.parents[name]})

    def distribution(self, name: str, state: State) -> Distribution:
        if name not in self.rules:
            return super().distribution(name, state)
        left = levels_left(self.spec.nodes[name], self.levels(state))
        if len(left) == 1:
            return bernoulli(sympy.Integer(left[0]))
        chance = self.response(name, state)
        return bernoulli(chance if self.spec.nodes[name].seen else 1 - chance)

    def _require_valid(self, name: str, state: State) -> None:
        law = self.distribution(name, state)
        for part in sympy.Tuple(*law.arguments.values()).atoms(sympy.log, sympy.Pow):
            base, power = self.at(part.args[0], state), self.at(part.as_base_exp()[1], state)
            words = f"the base of {write(part)} in the law of {name}"
            if isinstance(part, sympy.log):
                self._require_positive(base, words.replace("base", "argument", 1))
            elif power.is_Integer:
                if power < 0 and base.xreplace(dict.fromkeys(_counts(base), sympy.S.Zero)) == 0:
                    self._require_positive(sympy.S.Zero, words)
            elif not (power.is_positive and base.is_nonnegative):
                self._require_positive(base, words)
        for words, expr in law.positive.items():
            for form in self._uncertain(name, expr, state):
                self._require_positive(self.at(form, {}), f"{words} in the law of {name}")

    def _uncertain(self, name: str, chance: Expr, state: State) -> list[Expr]:
        """A probability may be 0 where the model says so, but not by the values of this law."""
        node = self.spec.nodes[name]
        if name in self.rules:
            is_certain = len(levels_left(node, self.levels(state))) == 1
            return [] if is_certain else [self.at(chance, state)]
        return uncertain_forms(self.spec, name, self.put(chance, state))

    def _require_positive(self, expr: Expr, words: str) -> None:
        if expr.has(sympy.zoo, sympy.nan, sympy.I) or not _is_positive(expr):
            if expr.free_symbols:
                fault = f"{words}, {write(expr)}, is not sure to be positive at every value"
                raise WrongError(f"the {self.which} law is not valid: {fault}.")
            raise WrongError(f"in the {self.which} law, {words} is not positive.")


def read_parameters(
    declared: list[sympy.Symbol], values: Mapping[str, object], where: str
) -> dict[sympy.Symbol, Expr]:
    """Return the value of every parameter. Names of response probabilities are passed over."""
    given = read_values((s.name for s in declared), values, where)
    for s in declared:
        if s.name not in given:
            raise InputError(f'{where} gives no value for {s}. Add "{s}" = "1/2", say.')
    return {s: given[s.name] for s in declared}


def _counts(expr: Expr) -> list[sympy.Symbol]:
    return [x for x in expr.free_symbols if x.is_nonnegative and not x.is_positive]


def _is_positive(expr: Expr) -> bool:
    """Return True if an expression is above 0 even with each of its terms at its least."""
    variables = expr.free_symbols
    if not variables:
        return bool(ball(expr) > 0)
    if expr.is_positive or closed_forms.below_one(1 - expr, variables):
        return True
    constant, rest = sympy.together(expr).as_independent(*variables, as_Add=False)
    factors = [factor for factor in sympy.Mul.make_args(rest) if not factor.is_positive]
    bases = (1 / factor if factor.as_base_exp()[1] == -1 else factor for factor in factors)
    least, is_reached = sympy.S.Zero, True
    for shape, factor in closed_forms.shapes(constant * sympy.Mul(*bases), variables).items():
        ends = [(shape, True)] * 2 if shape == 1 else closed_forms.extent(shape, variables)
        end, is_hit = (ends or closed_forms.bounds(shape))[int(ball(factor) < 0)]
        if not end.is_finite or ball(factor).contains(0):
            return False
        least, is_reached = least + factor * end, is_reached and is_hit
    return bool(ball(least) > 0) or (not is_reached and closed_forms.is_zero(least))


def _with_variables_given(
    spec: Spec, values: Mapping[str, object]
) -> tuple[Spec, Mapping[str, object]]:
    """Take in the entries such as "P(Y=1|X)" = "1/2 + (X > 0)/8" of unrestricted variables.

    Return the special case in which they are families, with no open latent, and the other values.
    """
    special, rest = without_open_latents(spec), dict(values)
    distributions = dict(spec.distributions)
    for name in set(Densities(special).unrestricted).intersection(spec.variables):
        node = special.nodes[name]
        keys = [
            probability([spec.term(name, level)], map(quoted, node.parents), gap="")
            for level in range(1, len(node.levels))
        ]
        if keys and not node.zeros and all(key in rest for key in keys):
            entries = [_read_formula(special, name, key, str(rest.pop(key))) for key in keys]
            law = categorical([1 - sympy.Add(*entries), *entries])
            arguments = {f"p[{level}]": entry for level, entry in enumerate(entries, 1)}
            distributions[name] = replace(law, arguments=arguments)
    if len(rest) == len(values):
        return spec, values
    return replace(special, distributions=distributions), rest


def _read_formula(spec: Spec, name: str, key: str, text: str) -> Expr:
    reader = Reader(text, spec.nodes)
    expr = reader.value(reader.tree)
    if reader.parameters or not set(reader.used) <= set(spec.nodes[name].parents):
        raise WrongError(f"{key} depends on something that is not a parent of {name}.", key)
    return expr


def _rule(spec: Spec, key: str, value: str) -> tuple[str, State, Expr]:
    """Read a response probability such as "P(R_Y=1|X,R_X=0)" = "exp(-X^2)/2"."""
    text = query_text.tidy(key)
    tree = query_text.parse(text)
    terms = query_text.arguments_of(tree) if tree.data == "call" else []
    words = [
        [query_text.word(text, side) for side in (t.children[::2] if t.data == "relation" else [t])]
        for t in terms
    ]
    node = spec.nodes.get(words[0][0]) if words else None
    if (
        node is None
        or node.name not in spec.indicators
        or node.name in spec.distributions
        or words[0][1:] != [str(node.seen)]
    ):
        raise InputError(
            f"{key} is neither a parameter nor the probability that a free indicator says seen."
        )
    state = {}
    for name, *level in words[1:]:
        if name not in node.parents or (level and level[0] not in spec.nodes[name].levels):
            raise InputError(
                f"In {key}, give only parents of {node.name}, with their levels if any."
            )
        if level:
            state[name] = (sympy.Integer(spec.nodes[name].levels.index(level[0])),)
    return node.name, state, _read_formula(spec, node.name, key, value)
