"""Write a case as the keys of a model file, under any names, order of edges and order of levels."""

NAMES = [
    *["E", "I", "S", "N", "P", "OR", "lambda", "gamma", "exp", "pi", "do", "x1", "ring", "quit"],
    *["body mass", "self-rated", "âge", "a<b", 'say "x"', "a\\b", "=1+1", "x_1", "ses.2", "a;b"],
    *["a,b", "a|b", "a=b", "f(x)", "it's", "7", "$x", "a:b", "#1", "{x}", "dag", "target", "psi"],
]
WORDS = ["no", "None", "very high", "é", "a,b", "<5", "=x", "?", "a|b", "A"]
LABELS = [*WORDS, "2", "-1", "1.5"]


class Writer:
    """Write a case as a model's keys. Given a generator, change all that should not matter."""

    def __init__(self, case, rng=None):
        self.case, self.rng = case, rng
        self.names = {name: name for name in case.levels}
        self.labels = {name: list(map(str, case.values(name))) for name in case.levels}
        self.order = dict(self.labels)
        if rng is None:
            return
        self.names = dict(zip(case.levels, rng.sample(NAMES, len(case.levels)), strict=True))
        self.names |= {name: name for name in case.vectors}  # Only a plain name has components.
        if case.families or case.unsized or case.labels:
            return
        counted = (
            case.query[0] in ("E", "difference", "NIE", "NDE", "above") or case.equation == "tied"
        )
        for name, count in case.levels.items():
            if name in case.indicates:
                self.labels[name] = rng.sample("01", 2)
            else:
                labels = self.labels[name] = rng.sample(WORDS if counted else LABELS, count)
                self.order[name] = labels if counted else rng.sample(labels, count)

    def keys(self, value=None):
        """The value is that of the known quantity, where an equation holds it."""
        case, names = self.case, self.names
        edges = [f"{self.name(p)} -> {self.name(n)}" for n in names for p in case.parents[n]]
        statements = [*map(self.name, names), *edges]
        if self.rng:
            self.rng.shuffle(statements)
        variables = {
            names[n]: self._space(n)
            for n in names
            if n in case.families or (n not in case.indicates and n not in case.open)
        }
        known = [self.text(case.known)] if case.known else []
        return {
            "graph": "; ".join(statements),
            "variables": variables,
            "latent": [names[n] for n in case.latent],
            "monotone": [names[n] for n in case.monotone],
            "indicators": {
                names[r]: {"of": [names[n] for n in of], "seen": int(self.labels[r][case.seen[r]])}
                for r, of in case.indicates.items()
            },
            "query": self.text(case.query),
            "known": [f"{known[0]} = {value}"] if case.equation else known,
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
            case ("above", outcome, number):
                return f"P({name(outcome)}>{number})"
            case ("point", outcome, number):
                return f"P({name(outcome)}={number})"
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

    def _space(self, node):
        if node in self.case.families:
            return self._family(node)
        if node in self.case.continuous:
            return "continuous"
        return self.case.labels.get(node, self.order[node])

    def _factor(self, factor):
        match factor:
            case ("[]", node, component):
                return f"{node}[{component}]"
            case (comparison, node, number):
                return f"({self.name(node)} {comparison} {number})"
        return self.name(factor)

    def _family(self, node):
        family, terms = self.case.families[node]
        parts = ["*".join([parameter, *map(self._factor, product)]) for parameter, product in terms]
        linear = " + ".join(self.rng.sample(parts, len(parts)) if self.rng else parts)
        trials = self.case.levels[node] - 1
        return {
            "Bernoulli": f"Bernoulli(expit({linear}))",
            "Binomial": f"Binomial({trials}, expit({linear}))",
            "Multinomial": f"Multinomial({trials}, [expit({linear}), 1 - expit({linear})])",
            "Normal": f"Normal({linear}, var=v{node.lower()})",
            "Poisson": f"Poisson(exp({linear}))",
            "Exponential": f"Exponential(exp({linear}))",
        }[family]
