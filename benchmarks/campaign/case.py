"""A model and a query, as plain data."""

import math
from dataclasses import dataclass, field, replace

import networkx as nx


@dataclass
class Case:
    kind: str
    levels: dict
    """In topological order. A node with a continuous family has 0. An open or continuous node has
    the count that stands in for its state space."""
    parents: dict
    indicates: dict
    seen: dict
    latent: tuple = ()
    monotone: tuple = ()
    open: tuple = ()
    """The nodes that are left undeclared."""
    families: dict = field(default_factory=dict)
    """For each node that has one: its name, and its terms as (parameter, factors to multiply). A
    factor is a parent, or (">", parent, number), ("==", parent, number) or ("[]", parent, k)."""
    query: tuple = ("target",)
    known: tuple | None = None
    equation: str = ""
    """How the known quantity is held: at a "value", or by two rows of a table that are "tied"."""
    continuous: tuple = ()
    """The nodes with any density: declared so, or undeclared and used by a formula."""
    labels: dict = field(default_factory=dict)
    """For some declared nodes, whole numbers other than 0, 1, 2 as their labels."""

    @property
    def variables(self):
        return [n for n in self.levels if n not in self.indicates and n not in self.latent]

    @property
    def missable(self):
        return [name for hidden in self.indicates.values() for name in hidden]

    @property
    def unsized(self):
        return [n for n in self.levels if n in self.open or n in self.continuous]

    @property
    def vectors(self):
        return [n for n, (family, _) in self.families.items() if family == "Multinomial"]

    @property
    def parameters(self):
        names = [p for _, terms in self.families.values() for p, _ in terms]
        spread = [f"v{n.lower()}" for n, (family, _) in self.families.items() if family == "Normal"]
        return list(dict.fromkeys(names + spread))

    @property
    def is_finite(self):
        return 0 not in self.levels.values()

    @property
    def cells(self):
        return math.prod(self.levels.values())

    @property
    def entries(self):
        """About how many free entries the tables have."""
        rows = {
            n: math.prod(self.levels[p] or 1 for p in ps)
            for n, ps in self.parents.items()
            if n not in self.families
        }
        return sum(count * (self.levels[n] - 1) for n, count in rows.items())

    def values(self, factor):
        """Return a finite node's value at each level, or that of a function of it."""
        match factor:
            case (">", node, number):
                return [int(value > number) for value in self.values(node)]
            case ("==", node, number):
                return [int(value == number) for value in self.values(node)]
            case ("[]", node, component):
                return self.values(node)[:: 1 if component == 1 else -1]
        count = self.levels[factor]
        if factor in self.continuous:
            return [k for k in range(-(count // 2), count - count // 2 + 1) if k]
        return self.labels.get(factor, list(range(count)))

    def named(self, query):
        """Return the nodes that a query is about."""
        match query:
            case None:
                return []
            case (_,):
                return list(self.levels)
            case ("parameter", name):
                return [n for n, (_, terms) in self.families.items() if _owns(n, terms, name)]
            case ("above" | "point", node, _):
                return [node]
        return [n for part in query[1:] for n in ([part] if isinstance(part, str) else part)]

    def graph(self):
        """Join the nodes that an edge, an indicator, a parameter or what is known ties together."""
        graph = nx.Graph()
        for name, parents in self.parents.items():
            nx.add_star(graph, [name, *parents, *self.indicates.get(name, ())])
        for query in [self.known, *(("parameter", p) for p in self.parameters)]:
            if nodes := self.named(query):
                nx.add_star(graph, nodes)
        return graph

    def connected_part(self):
        """Drop the parts that nothing ties to the query. The observed law is a product, and they
        are a factor of it with parameters of its own."""
        asked = set(self.named(self.query))
        parts = nx.connected_components(self.graph())
        return self.part({name for part in parts if part & asked for name in part})

    def part(self, nodes):
        def kept(mapping):
            return {name: value for name, value in mapping.items() if name in nodes}

        return replace(
            self,
            **{
                key: kept(getattr(self, key)) for key in ("levels", "indicates", "seen", "families")
            },
            **{
                key: tuple(name for name in getattr(self, key) if name in nodes)
                for key in ("latent", "monotone", "open", "continuous")
            },
            parents={n: [p for p in ps if p in nodes] for n, ps in kept(self.parents).items()},
            known=self.known if set(self.named(self.known)) <= set(nodes) else None,
        )

    def at(self, counts):
        return replace(self, levels=self.levels | counts)


def node_of(factor):
    return factor if isinstance(factor, str) else factor[1]


def _owns(node, terms, parameter):
    return parameter == f"v{node.lower()}" or any(parameter == name for name, _ in terms)
