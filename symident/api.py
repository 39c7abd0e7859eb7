"""The public interface: `Model`, `load` and `verify`."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
from flint import ctx

from symident import budget
from symident.algebra.spans import PRECISION
from symident.errors import InputError, OutOfTimeError, UnsettledError
from symident.model import sources
from symident.model.document import from_document, texts
from symident.model.levels import Levels, with_levels
from symident.model.query_reader import read_knowledge, read_query
from symident.model.sources import Source, catalog_names
from symident.model.spec import Spec
from symident.results import Jacobian, KnownSets, Result, Verdict, Verification
from symident.verifier.laws import WrongError
from symident.verifier.saved import check_result
from symident.verifier.typed import check_models

__all__ = ["Model", "Result", "Verdict", "catalog_names", "load", "verify", "verify_all"]

DEFAULT_TIMEOUT = 60.0

Texts = str | Sequence[str] | None


class Model:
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
                "query": query,
                "known": known,
                "latent": latent,
                "monotone": monotone,
                "indicators": indicators,
                "parameters": parameters,
                "values": values,
                "title": title,
            }
        )

    @classmethod
    def _of(cls, spec: Spec) -> "Model":
        model = cls.__new__(cls)
        model._spec = spec
        return model

    @property
    def title(self) -> str:
        return self._spec.title

    @property
    def queries(self) -> tuple[str, ...]:
        """The queries that the model asks by default."""
        return self._spec.queries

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
        return self._of(with_levels(self._spec, levels))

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
        from symident import questions

        if sample_size < 1:
            raise InputError("The sample size must be 1 or more.")
        with budget.allow(_seconds(timeout), progress):
            spec = self._asking(_one(query), known, using, levels)
            return questions.check(spec, seed, sample_size if at_values else None)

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
        from symident import questions

        with budget.allow(_seconds(timeout), progress):
            spec = self._asking(_one(query), known, using, levels)
            return questions.list_known_sets(spec, tuple(dict.fromkeys(texts(among, "among"))), 0)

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
        from symident import questions

        with budget.allow(_seconds(timeout), progress):
            return questions.jacobian(self._asking(None, known, using, levels))

    def observed_law(self, *, levels: Levels | None = None) -> dict[str, Any]:
        """Return, in sympy, each observed cell's probability or each pattern's density."""
        from symident import questions

        return questions.observed_law(self._asking(None, None, None, levels))

    def asking(self, query: Texts = None, *, known: Texts = None) -> "Model":
        """Return a copy with other default queries or more that is known, having read them all."""
        spec = self._asking(query, known, None, None)
        read_knowledge(spec)
        for text in spec.queries:
            read_query(spec, text)
        return self._of(spec)

    def _asking(self, query: Texts, known: Texts, using: str | None, levels: Levels | None) -> Spec:
        spec = self._spec if levels is None else with_levels(self._spec, levels)
        return replace(
            spec,
            queries=texts(query, "query") or spec.queries,
            known=tuple(dict.fromkeys(spec.known + texts(known, "known"))),
            using=(_one(using) or "").strip(),
        )

    def __repr__(self) -> str:
        document = self._spec.to_document()
        return f"<symident.Model {self.title or document['graph']!r:.200}>"


def load(source: Source) -> Model:
    """Return the model in a TOML, dagitty or DOT file, a catalog entry, graph text, or "-"."""
    return Model._of(from_document(sources.read_document(source)))


def verify(
    first: Result | Mapping[str, Any] | Model | Source,
    second: Model | Source | None = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Verification:
    """Recheck a result, or check that two models with `values` share an observed law.

    For a file of several results, return the first failure, if there is one.
    """
    outcomes = verify_all(first, second, timeout=timeout)
    return min(outcomes, key=lambda outcome: (False, None, True).index(outcome.valid))


def verify_all(
    first: Result | Mapping[str, Any] | Model | Source,
    second: Model | Source | None = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
    progress: budget.Progress | None = None,
) -> list[Verification]:
    """As `verify`, with an outcome for each result in a file."""

    def outcome(check: Callable[..., str], *evidence: Any) -> Verification:
        try:
            with budget.allow(_seconds(timeout), progress), ctx.workprec(PRECISION):
                return Verification(True, check(*evidence))
        except WrongError as error:
            return Verification(False, str(error), error.cell)
        except ZeroDivisionError:
            return Verification(False, "a quantity that is listed divides by zero.")
        except UnsettledError as error:
            return Verification(None, str(error))
        except OutOfTimeError:
            return Verification(None, "time ran out. Allow more with --timeout.")

    if isinstance(first, Result | Mapping) and second is None:
        return [
            outcome(check_result, first if isinstance(first, Result) else Result.from_dict(first))
        ]
    if isinstance(first, Result | Mapping) or (isinstance(first, Model) and second is None):
        raise InputError("Give one saved result, or two models that have [values].")
    if second is not None:
        models = (m if isinstance(m, Model) else load(m) for m in (first, second))
        return [outcome(check_models, *(model._spec for model in models))]
    assert not isinstance(first, Model)
    text = sources.read_text(first)
    if text.lstrip().startswith(("{", "[")) or os.fspath(first).lower().endswith(".json"):
        return [outcome(check_result, Result.from_dict(item)) for item in _json_values(text)]
    return [outcome(check_models, *_published_pair(sources.parse_document(text)))]


def _published_pair(document: Mapping[str, Any]) -> list[Spec]:
    published = document.get("published")
    if not isinstance(published, Mapping) or not {"first", "second"} <= set(published):
        raise InputError(
            "This is not a saved result, and holds no published pair. Give the file that "
            "`symident check --json` wrote, or two models that have [values]."
        )
    return [from_document({**document, "values": published[law]}) for law in ("first", "second")]


def _json_values(text: str) -> list[Any]:
    """Read one JSON value, a list of them, or several in a row."""
    values: list[Any] = []
    decoder, space, position = json.JSONDecoder(), re.compile(r"\s*"), 0
    try:
        while not values or position < len(text.rstrip()):
            gap = space.match(text, position)
            value, position = decoder.raw_decode(text, gap.end() if gap else position)
            values += value if isinstance(value, list) and value else [value]
    except json.JSONDecodeError as error:
        raise InputError(f"This is not valid JSON: {error.msg}.", text, error.pos) from None
    except (RecursionError, ValueError):
        raise InputError("This JSON is nested too deeply, or holds too long a number.") from None
    return values


def _one(text: str | None) -> str | None:
    if not isinstance(text, str | None):
        raise InputError("Give one query, as text. For several, call once for each.")
    return text


def _seconds(timeout: float | None) -> float:
    if timeout is not None and not timeout > 0:
        raise InputError("The time-out must be a positive number of seconds.")
    return math.inf if timeout is None else timeout
