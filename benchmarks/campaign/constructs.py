"""Random small models that mix mechanisms, statements, zeros, samples and latent classes.

Each is made twice over: as the keys of a model file, and as a `Product` of kernels.
"""

import itertools
import re

import numpy as np

from campaign.kernels import Product

MECHANISMS = ("mar", "ccmv", "acmv", "ncmv", "no-self-censoring", "patterns", "log-linear", "chain")


class Construction:
    kind = "constructs"

    def __init__(self, rng):
        self.rng, self.lines, self.known, self.extra = rng, [], [], {}
        self.equations, self.inequality, self.has_zeros = [], None, False
        self.variables = list("ABC"[: rng.choice([2, 2, 3])])
        self.style = rng.choice([*MECHANISMS, *["dag"] * 8])
        count = rng.choice([0, 1, 1, 2]) if self.style == "dag" else rng.randint(2, 3)
        self.hidden = self.variables[len(self.variables) - min(count, len(self.variables)) :]
        self.indicators = [f"R_{name}" for name in self.hidden]
        self.latents = ["K"] if rng.random() < 0.15 else []
        has_samples = not self.hidden or rng.random() < 0.15
        selectors = ["S"] if has_samples and rng.random() < 0.6 else []
        nodes = [*self.latents, *self.variables, *self.indicators, *selectors]
        levels = dict.fromkeys(nodes, 2) | {rng.choice(self.variables): rng.choice([2, 2, 3])}
        self.product, self.families = Product(levels), {}
        self.lines.append(" ".join(nodes))
        order = [*self.latents, *self.variables, *(self.indicators if self.style == "dag" else [])]
        if self.style == "dag" and self.hidden and rng.random() < 0.3:
            order.insert(rng.randrange(len(order)), order.pop())
        for k, name in enumerate(order):
            self._table(name, order[:k])
        for name in selectors:
            self._table(name, self.variables)
        self.samples = [(self.variables, (), [])]
        if has_samples:
            self._samples(selectors)
        if self.style != "dag":
            self._mechanism(selectors if all(given for _, given, _ in self.samples) else [])
        self._query()
        self._statement()
        self.open = []
        if not self.has_zeros and rng.random() < 0.3:
            pinned = set(re.findall(r"(\w+)=\d", str(self.known)))
            self.open = [name for name in self.variables if name not in pinned]

    def keys(self):
        levels = {n: k for n, k in self.product.levels.items() if n not in self.indicators}
        declared = {name: count for name, count in levels.items() if name not in self.open}
        keys = {"graph": "; ".join(self.lines), "query": self.query, "known": self.known}
        return keys | {"latent": self.latents, **self.extra, "variables": declared | self.families}

    def evidence(self, point):
        product, laws = self.product, []
        for sees, given, do in self.samples:
            shown = [product.copy_of(n) if n in self.hidden else product.at[n] for n in sees]
            laws += [
                product.law(product.joint(point, s), shown, given) for s in product.settings(do)
            ]
        return np.concatenate(laws)

    def sides(self, point):
        """Return what the equations set to 0."""
        joint = self.product.joint(point)
        return np.reshape([side(joint) for side in self.equations], (-1, point.shape[1]))

    def _some(self, names, chance=0.5):
        return [name for name in names if self.rng.random() < chance]

    def _table(self, name, earlier):
        rng, product, at = self.rng, self.product, self.product.at
        parents = self._some(earlier, 0.6)
        copies = [p for p in parents if f"R_{p}" in earlier and rng.random() < 0.4]
        self.lines += [f"{p}{'*' if p in copies else ''} -> {name}" for p in parents]
        arguments = {p: product.copy_of(p) if p in copies else at[p] for p in parents}
        plain, allowed, roll = [p for p in parents if p not in copies], True, rng.random()
        if plain and roll < 0.12 and self.style != "log-linear":
            parent, level = rng.choice(plain), rng.randrange(product.levels[name])
            allowed, self.has_zeros = ~product.event([(parent, 0), (name, level)]), True
            if parents == [parent] and product.levels[name] == 2 and rng.random() < 0.5:
                rows = [f"({parent}=={k})*p{name}{k}" for k in range(1, product.levels[parent])]
                formula = " + ".join([f"({parent}==0)*{1 - level}", *rows])
                self.families[name] = f"Bernoulli({formula})"
            else:
                self.known.append(f"P({name}={level} | {parent}=0) = 0")
        elif len(plain) > 1 and not copies and roll < 0.4:
            idle, context, *rest = rng.sample(plain, len(plain))
            arguments[idle] = np.where(at[context] == 0, 0, at[idle])
            self.known.append(f"{name} _||_ {idle} | {', '.join([*rest, f'{context}=0'])}")
        product.add_log_linear([name], [[at[name], *arguments.values()]], allowed)

    def _mechanism(self, recorded):
        rng, style, hidden, indicators = self.rng, self.style, self.hidden, self.indicators
        always = [name for name in self.variables + recorded if name not in hidden]
        complete, *patterns = itertools.product((1, 0), repeat=len(hidden))
        if style in ("acmv", "ncmv") or (style in ("mar", "ccmv") and rng.random() < 0.3):
            patterns = [each for each in patterns if list(each) == sorted(each, reverse=True)]
            self.extra["monotone"] = hidden
        self.extra["mechanism"] = style
        if style in ("mar", "acmv"):
            self.product.add_at_random(hidden, always, patterns)
        elif style == "ccmv":
            self.product.add_pattern_graph(hidden, always, dict.fromkeys(patterns, (complete,)))
        elif style == "ncmv":
            donors = {b: [a] for a, b in itertools.pairwise([complete, *patterns])}
            self.product.add_pattern_graph(hidden, always, donors)
        elif style == "patterns":
            donors = {}
            for each in self._some(patterns, 0.8) or patterns:
                above = [d for d in (complete, *donors) if np.all(np.greater_equal(d, each))]
                donors[each] = self._some(above) or [complete]
            arrows = (f"{_digits(d)} -> {_digits(each)}" for each in donors for d in donors[each])
            self.extra["mechanism"] = "; ".join(arrows)
            self.product.add_pattern_graph(hidden, always, donors)
        else:
            terms = [[name] for name in indicators] + self._terms(recorded)
            self.product.add_log_linear(indicators, [map(self.product.at.get, t) for t in terms])

    def _terms(self, recorded):
        rng, indicators, variables = self.rng, self.indicators, self.variables
        sets = [list(s) for k in (1, 2, 3) for s in itertools.combinations(indicators, k)]
        if self.style == "no-self-censoring":
            return [s + [v for v in variables + recorded if f"R_{v}" not in s] for s in sets]
        if self.style == "log-linear":
            terms = [rng.choice(sets) + self._some(variables, 0.35) for _ in range(4)]
            self.extra["mechanism"] = "~ " + " + ".join("*".join(term) for term in terms)
            return terms
        del self.extra["mechanism"]
        edges = [*itertools.pairwise(indicators), *self._some([indicators[::2]] * (len(sets) > 3))]
        parents = {name: self._some(self.latents + variables, 0.45) for name in indicators}
        self.lines += [f"{a} -- {b}" for a, b in edges]
        self.lines += [f"{p} -> {name}" for name in indicators for p in parents[name]]
        joined = set(map(tuple, edges))
        cliques = [s for s in sets if joined.issuperset(itertools.combinations(s, 2))]
        return [s + [p for p in parents[s[0]] if all(p in parents[n] for n in s)] for s in cliques]

    def _samples(self, selectors):
        self.samples, self.extra["samples"] = [], []
        for k in range(self.rng.choice([1, 2, 2])):
            settable = [name for name in self.variables[:-1] if name not in self.hidden]
            do = self._some(settable[:1], 0.3)
            others = [name for name in self.variables if name not in do]
            sees = self._some(others, 0.75) or others
            is_selected = bool(selectors) and (k == 0 or self.rng.random() < 0.3)
            self.samples.append((sees, (("S", 1),) if is_selected else (), do))
            given = "S=1" if is_selected else ""
            self.extra["samples"].append({"sees": sees, "given": given, "do": do})

    def _query(self):
        rng, product = self.rng, self.product
        x, y = sorted(rng.sample(self.variables, 2))

        def law(names):
            return lambda point: product.law(product.joint(point), [product.at[n] for n in names])

        def chance(pins, given=(), do=()):
            return lambda point: product.chance(product.joint(point, do), pins, given)[None]

        options = {
            "target": law(self.variables),
            f"P({y})": law([y]),
            f"P({y}=1 | {x}=1)": chance([(y, 1)], [(x, 1)]),
            f"P({y}=1 | do({x}=1))": chance([(y, 1)], do=[(x, 1)]),
        }
        if not self.has_zeros:
            options[f"OR({x}, {y})"] = lambda point: self._odds_ratio(product.joint(point), x, y)[
                None
            ]
        if "S" not in product.levels:
            options["full"] = law(self.variables + self.indicators)
        if self.latents:
            options |= {
                "P(K=1)": chance([("K", 1)]),
                f"P({y}=1 | K=1)": chance([(y, 1)], [("K", 1)]),
            }
        self.query = rng.choice(list(options))
        self.value = options[self.query]

    def _odds_ratio(self, joint, x, y):
        p = {(a, b): self.product.chance(joint, [(x, a), (y, b)]) for a in (0, 1) for b in (0, 1)}
        return p[1, 1] * p[0, 0] / (p[0, 1] * p[1, 0])

    def _statement(self):
        """Add a statement about margins, which no one kernel holds."""
        rng, product, roll = self.rng, self.product, self.rng.random()
        if self.has_zeros or self.style != "dag":
            return
        x, y = self.variables[0], self.variables[-1]
        gate = f"R_{y}" if y in self.hidden else x

        def gap(joint, level, given=()):
            first, second = ([(gate, k), *given] for k in (0, 1))
            return product.chance(joint, [(y, level)], first) - product.chance(
                joint, [(y, level)], second
            )

        def shift(joint):
            return sum(level * gap(joint, level) for level in range(product.levels[y]))

        cells = [
            (k, ((x, j),)) for k in range(1, product.levels[y]) for j in range(product.levels[x])
        ]
        means = f"E[{y} | {gate}=0] = E[{y} | {gate}=1]"
        if self.latents and roll < 0.6:
            self.known.append(f"P({x}=1 | K=1) >= P({x}=1 | K=0)")
            self.inequality = lambda joint: np.subtract(
                *(product.chance(joint, [(x, 1)], [("K", k)]) for k in (1, 0))
            )
        elif roll < 0.1:
            self.known.append(f"1/4 <= OR({y}, {gate}) <= 4")
            self.inequality = lambda joint: (
                np.log(4) - abs(np.log(self._odds_ratio(joint, y, gate)))
            )
        elif roll < 0.2:
            self.known.append(f"{means} + 1/10")
            self.equations = [lambda joint: shift(joint) - 0.1]
        elif roll < 0.28:
            self.known.append(f"{means} + delta")
            self.extra["parameters"] = {"delta": rng.choice(["(-inf, inf)", "(-5, 5)"])}
        elif roll < 0.4 and gate != x:
            self.known.append(f"P({y} | {x}, {gate}=0) = P({y} | {x}, {gate}=1)")
            self.equations = [lambda joint, cell=cell: gap(joint, *cell) for cell in cells]


def _digits(pattern):
    return "".join(map(str, pattern))
