"""`Model`, with its methods for identification, and `load`."""

from collections.abc import Mapping
from typing import Any

import networkx as nx

from symident import budget
from symident.api.base import DEFAULT_TIMEOUT, Texts
from symident.api.bounding import Bounding
from symident.api.drawing import Drawing
from symident.api.fitting import Fitting
from symident.api.suggesting import Suggesting
from symident.errors import InputError
from symident.model import sources
from symident.model.document import default_queries, from_document, texts
from symident.model.levels import Levels, with_levels
from symident.model.question import Question
from symident.model.sources import Source
from symident.results import Jacobian, KnownSets, Result


class Model(Suggesting, Bounding, Fitting, Drawing):
    """A missingness DAG with its state spaces. The arguments are the keys of a model file.

    >>> Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2}).check("P(Y)").conditions
    ('the 2x2 table P(Y, Z, R_Y=1) has rank 2',)
    """

    def __init__(
        self,
        graph: str | nx.DiGraph,
        variables: Mapping[str, Any] | None = None,
        *,
        query: Texts = None,
        known: Texts = None,
        latent: Texts = None,
        monotone: Texts = None,
        indicators: Mapping[str, Any] | None = None,
        parameters: Mapping[str, str] | None = None,
        values: Mapping[str, Any] | None = None,
        title: str = "",
    ) -> None:
        self._spec = from_document(
            {
                "graph": graph,
                "variables": variables,
                "known": known,
                "latent": latent,
                "monotone": monotone,
                "indicators": indicators,
                "parameters": parameters,
                "values": values,
                "title": title,
            }
        )
        self._queries = default_queries({"query": query})

    @property
    def title(self) -> str:
        return self._spec.title

    @property
    def queries(self) -> tuple[str, ...]:
        """The queries that the model asks by default."""
        return self._queries

    @property
    def graph(self) -> nx.DiGraph:
        """A copy of the graph. Each node has the attributes `role`, `latent` and `levels`."""
        graph = nx.DiGraph()
        for name, node in self._spec.nodes.items():
            graph.add_node(name, role=node.role, latent=node.role == "latent", levels=node.levels)
            graph.add_edges_from((parent, name) for parent in node.parents)
        return graph

    def with_levels(self, levels: Levels) -> "Model":
        """Return a copy with levels given as one count for the undeclared variables, or by name."""
        return self._of(with_levels(self._spec, levels), self._queries)

    def check(
        self,
        query: str | None = None,
        *,
        known: Texts = None,
        using: str | None = None,
        levels: Levels | None = None,
        at_values: bool = False,
        sample_size: int = 1_000,
        timeout: float | None = DEFAULT_TIMEOUT,
        seed: int = 0,
        progress: budget.Progress | None = None,
    ) -> Result:
        """Return the verdict on a query, by default the model's first, with its evidence.

        `known` adds to what the model declares. `using` names a conditional to take as the only
        evidence. `at_values` tests the rank at the model's values, and gives the standard errors to
        expect from `sample_size` units. After `timeout` seconds the result holds what was shown so
        far. The seed chooses the counterexample; it does not change a settled verdict.
        """
        from symident.identify import planner

        if sample_size < 1:
            raise InputError("The sample size must be 1 or more.")
        with budget.allow(budget.seconds(timeout), progress):
            question = self._question(query, known, using, levels)
            return planner.check(question, seed, sample_size if at_values else None)

    def known_sets(
        self,
        query: str | None = None,
        *,
        using: str | None = None,
        among: Texts = None,
        known: Texts = None,
        levels: Levels | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> KnownSets:
        """Return every minimal set of parameters, or of those `among`, that fixes a query."""
        from symident.identify import known_sets

        with budget.allow(budget.seconds(timeout), progress):
            question = self._question(query, known, using, levels)
            return known_sets.known_sets(question, tuple(dict.fromkeys(texts(among, "among"))))

    def jacobian(
        self,
        *,
        known: Texts = None,
        using: str | None = None,
        levels: Levels | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> Jacobian:
        """Return the evidence's equations, their Jacobian, rank and factored determinant."""
        from symident.identify import equations

        with budget.allow(budget.seconds(timeout), progress):
            return equations.jacobian(self._question("target", known, using, levels))

    def observed_law(self, *, levels: Levels | None = None) -> dict[str, Any]:
        """Return, in sympy, each observed cell's probability or each pattern's density."""
        from symident.identify import equations

        return equations.observed_law(self._amended(None, levels))

    def asking(self, query: Texts = None, *, known: Texts = None) -> "Model":
        """Return a copy with other default queries or more that is known, having read them all."""
        spec, queries = self._amended(known, None), self._asked(query)
        for text in queries:
            Question.read(spec, text)
        return self._of(spec, queries)

    def __repr__(self) -> str:
        document = self._spec.to_document()
        return f"<symident.Model {self.title or document['graph']!r:.200}>"


def load(source: Source) -> Model:
    """Return the model in a TOML, dagitty or DOT file, a catalog entry, graph text, or "-"."""
    document = sources.read_document(source)
    return Model._of(from_document(document), default_queries(document))
