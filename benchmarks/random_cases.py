"""Random models and queries for the soundness campaign, each fixed by a seed.

A case is plain data. It can be written out under any names, order of edges and order of levels,
and none of those may change its verdict.
"""

import itertools
import random
from dataclasses import dataclass, field

KINDS = {"categorical": 62, "open": 25, "finite families": 9, "continuous families": 4}
NAMES = [
    *["E", "I", "S", "N", "P", "OR", "lambda", "gamma", "exp", "pi", "do", "x1", "ring", "quit"],
    *["body mass", "self-rated", "âge", "a<b", 'say "x"', "a\\b", "=1+1", "x_1", "ses.2", "a;b"],
    *["a,b", "a|b", "a=b", "f(x)", "it's", "7", "$x", "a:b", "#1", "{x}", "dag", "target", "psi"],
]
LABELS = ["no", "None", "very high", "2", "é", "a,b", "<5", "=x", "-1", "1.5", "?", "a|b", "A"]


@dataclass
class Case:
    kind: str
    levels: dict
    """In topological order. A continuous node has 0."""
    parents: dict
    hides: dict
    seen: dict
    latent: tuple = ()
    monotone: tuple = ()
    open: tuple = ()
    """The nodes whose levels the engines are not told."""
    families: dict = field(default_factory=dict)
    """For each node that has one: its name, and its terms as (parameter, parents to multiply)."""
    query: tuple = ("target",)
    known: tuple | None = None
    equation: str = ""
    """How the known quantity is held: at a "value", or by two rows of a table that are "tied"."""

    @property
    def variables(self):
        return [n for n in self.levels if n not in self.hides and n not in self.latent]

    @property
    def parameters(self):
        names = [p for _, terms in self.families.values() for p, _ in terms]
        spread = [f"v{n.lower()}" for n, (family, _) in self.families.items() if family == "Normal"]
        return list(dict.fromkeys(names + spread))


def draw(seed):
    rng = random.Random(seed)
    (kind,) = rng.choices(list(KINDS), KINDS.values())
    count = {"continuous families": [1, 2, 2], "finite families": [2, 2, 3]}
    names = list("ABCD"[: rng.choice(count.get(kind, [2, 2, 3, 3, 3, 3, 4]))])
    latent = ("U",) if kind != "continuous families" and rng.random() < 0.2 else ()
    missable = sorted(rng.sample(names, rng.randint(1, min(len(names), 3))))
    hides = {f"R_{name}": (name,) for name in rng.sample(missable, len(missable))}
    monotone = ()
    if len(missable) > 1 and rng.random() < 0.15:
        hides = {f"R_{name}": (name,) for name in missable[2:]} | {"S": tuple(missable[:2])}
    if len(hides) > 1 and rng.random() < 0.2:
        monotone = tuple(name for hidden in hides.values() for name in hidden)
    order, density = [*latent, *names, *hides], rng.choice([0.25, 0.4, 0.55])
    parents = {
        name: [p for p in order[:k] if rng.random() < density + 0.2 * (name in names)]
        for k, name in enumerate(order)
    }
    for before, after in itertools.pairwise(hides if monotone else ()):
        parents[after] = [p for p in order if p in parents[after] or p == before]
    levels = dict.fromkeys(order, 2)
    for name in rng.choices([*latent, *names], k=rng.choice([0, 1, 1, 2]) * (len(names) < 4)):
        levels[name] += 1
    seen = {r: int(rng.random() > 0.15) for r in hides}
    case = Case(kind, levels, parents, hides, seen, latent, monotone)
    if kind == "open":
        case.open = tuple(n for n in [*latent, *names] if rng.random() < 0.8) or (names[0],)
    elif kind != "categorical":
        _add_families(case, rng)
    case.query = _query(case, rng)
    if rng.random() < 0.25:
        _add_known(case, rng)
    return case


def _add_families(case, rng):
    for name, parents in case.parents.items():
        continuous = case.kind == "continuous families" and name not in case.hides
        if name in case.latent or rng.random() < 0.3 * (not continuous):
            continue
        if case.monotone and name in case.hides:
            continue
        family = "Bernoulli" if case.levels[name] == 2 else "Binomial"
        if continuous and (name == case.variables[-1] or rng.random() < 0.7):
            family, case.levels[name] = (
                rng.choice(["Normal", "Normal", "Poisson", "Exponential"]),
                0,
            )
        products = [(), *((p,) for p in parents)]
        products += [pair for pair in itertools.combinations(parents, 2) if rng.random() < 0.2]
        stem = name.lower().replace("_", "")
        terms = [(f"{stem}{k}", product) for k, product in enumerate(products)]
        if case.parameters and rng.random() < 0.15:
            terms[-1] = (case.parameters[0], terms[-1][1])
        case.families[name] = (family, terms)
    if not case.families:
        case.kind = "categorical"


def _query(case, rng):
    variables = rng.sample(case.variables, len(case.variables))
    if case.families:
        simple = [("target",), ("parameters",), ("parameter", rng.choice(case.parameters))]
        if case.kind == "continuous families" or rng.random() < 0.6:
            return rng.choice(simple)
    first, second, *others = variables
    options = [
        *[("target",)] * 3,
        *[("full",)] * 2,
        ("P", [first], []),
        ("P", [first], [second]),
        ("P", [first, second], others[:1]),
        ("P", [first], [second, *others]),
        ("P", [rng.choice(list(case.hides))], variables[: rng.randint(0, 2)]),
        ("cell", {first: 1}, {second: 0} if rng.random() < 0.5 else {}),
        ("E", first, {second: 1} if rng.random() < 0.5 else {}),
        ("difference", first, second),
        ("OR", first, second),
        ("do", *sorted([first, second], reverse=True)),
        *[(rng.choice(["NIE", "NDE"]), *sorted(variables[:3]))] * bool(others),
    ]
    return rng.choice(options)


def _add_known(case, rng):
    name, indicator = rng.choice(case.variables), rng.choice(list(case.hides))
    if case.families:
        case.known = ("parameter", rng.choice(case.parameters))
        return
    options = [("P", [name], []), ("cell", {name: 1}, {})]
    if not case.open:
        options.append(("cell", {indicator: case.seen[indicator]}, {name: 0}))
    case.known = rng.choice(options)
    child, parents = name, case.parents[name]
    if case.open or rng.random() < 0.5:
        return
    if case.known[0] == "cell":
        case.equation = "value"
    elif len(parents) == 1 and parents[0] != "U" and case.levels[child] == 2:
        case.known, case.equation = ("difference", child, parents[0]), "tied"


class Writer:
    """Write a case as a model's keys. Given a generator, change all that should not matter."""

    def __init__(self, case, rng=None):
        self.case, self.rng = case, rng
        self.names = {name: name for name in case.levels}
        self.labels = {name: list(map(str, range(k))) for name, k in case.levels.items()}
        self.order = dict(self.labels)
        if rng is None:
            return
        self.names = dict(zip(case.levels, rng.sample(NAMES, len(case.levels)), strict=True))
        if case.families or case.open:
            return
        counted = case.query[0] in ("E", "difference", "NIE", "NDE") or case.equation == "tied"
        for name, count in case.levels.items():
            if name in case.hides:
                self.labels[name] = rng.sample("01", 2)
            else:
                labels = self.labels[name] = rng.sample(LABELS, count)
                self.order[name] = labels if counted else rng.sample(labels, count)

    def keys(self, value=None):
        """The value is that of the known quantity, where an equation holds it."""
        case, names = self.case, self.names
        edges = [f"{self.name(p)} -> {self.name(n)}" for n in names for p in case.parents[n]]
        statements = [*map(self.name, names), *edges]
        if self.rng:
            self.rng.shuffle(statements)
        variables = {
            names[n]: self._family(n) if n in case.families else self.order[n]
            for n in names
            if n in case.families or (n not in case.hides and n not in case.open)
        }
        return {
            "graph": "; ".join(statements),
            "variables": variables,
            "latent": [names[n] for n in case.latent],
            "monotone": [names[n] for n in case.monotone],
            "indicators": {
                names[r]: {"of": [names[n] for n in of], "seen": int(self.labels[r][case.seen[r]])}
                for r, of in case.hides.items()
            },
            "query": self.text(case.query),
            "known": case.known and self.text(case.known) + f" = {value}" * bool(case.equation),
        }

    def name(self, node):
        return f"`{self.names[node]}`" if self.rng else node

    def text(self, query):
        name = self.name
        match query:
            case (word,) | ("parameter", word):
                return word
            case ("P", targets, given):
                return f"P({self._given(map(name, targets), map(name, given))})"
            case ("cell", targets, given):
                return f"P({self._given(self._terms(targets), self._terms(given))})"
            case ("E", outcome, given):
                return f"E[{self._given([name(outcome)], self._terms(given))}]"
            case ("difference", outcome, group):
                return " - ".join(self.text(("E", outcome, {group: k})) for k in (1, 0))
            case ("OR", *pair):
                sides = (f"{name(n)}={self._level(n, 1)}:{self._level(n, 0)}" for n in pair)
                return f"OR({', '.join(sides)})"
            case ("do", outcome, treatment):
                return f"P({name(outcome)} | do({name(treatment)}))"
            case (effect, *nodes):
                return f"{effect}({', '.join(map(name, nodes))})"

    def _given(self, targets, given):
        return " | ".join(filter(None, [", ".join(targets), ", ".join(given)]))

    def _level(self, node, level):
        label = self.labels[node][level]
        return label if label.isdigit() else f"`{label}`"

    def _terms(self, levels):
        return [f"{self.name(node)}={self._level(node, k)}" for node, k in levels.items()]

    def _family(self, node):
        family, terms = self.case.families[node]
        parts = ["*".join([parameter, *map(self.name, product)]) for parameter, product in terms]
        linear = " + ".join(self.rng.sample(parts, len(parts)) if self.rng else parts)
        return {
            "Bernoulli": f"Bernoulli(expit({linear}))",
            "Binomial": f"Binomial({self.case.levels[node] - 1}, expit({linear}))",
            "Normal": f"Normal({linear}, var=v{node.lower()})",
            "Poisson": f"Poisson(exp({linear}))",
            "Exponential": f"Exponential(exp({linear}))",
        }[family]
