"""`verify`: recheck saved results, published pairs and fully specified models."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from symident import budget, migration
from symident.api.model import Model, load
from symident.budget import DEFAULT_TIMEOUT
from symident.errors import InputError
from symident.model import sources
from symident.model.document import default_queries, from_document
from symident.model.sources import Source
from symident.model.spec import Spec
from symident.records import Claim
from symident.results import Result, Verification


def verify(
    first: Result | Mapping[str, Any] | Model | Source,
    second: Model | Source | None = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Verification:
    """Recheck a result, or check that two models with `values` share an observed law.

    Parameters
    ----------
    first : Result, mapping, Model or path
        A result, its JSON, or a file of results. Or else the first of two models, or one model
        file that holds a published pair of laws.
    second : Model or path, optional
        The other model of a pair.
    timeout : float or None
        Seconds allowed for each result.

    Returns
    -------
    Verification
        Its `valid` is True, False, or None if the claim could not be settled. For a file of
        several results it is the first failure, if there is one.

    Examples
    --------
    >>> verify(Model("Z -> Y; Z -> R_Y").check("P(Y)")).valid
    True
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
    from flint import ctx

    from symident.algebra.spans import PRECISION
    from symident.api.typed_pairs import check_models
    from symident.checker.claims import FAILURES, failed
    from symident.recheck import verification

    def of_result(saved: Result | Mapping[str, Any]) -> Verification:
        with budget.allow(budget.seconds(timeout), progress):
            if isinstance(saved, Result):
                return verification(saved)
            return verification(_read(saved), saved.get("conditions", ()))

    def of_models(one: Spec, other: Spec, queries: Sequence[str]) -> Verification:
        try:
            with budget.allow(budget.seconds(timeout), progress), ctx.workprec(PRECISION):
                return Verification(True, check_models(one, other, queries))
        except FAILURES as error:
            outcome = failed(Claim.PAIR, error)
        return Verification(outcome.holds, outcome.text, outcome.cell)

    if isinstance(first, Result | Mapping) and second is None:
        return [of_result(first)]
    if isinstance(first, Result | Mapping) or (isinstance(first, Model) and second is None):
        raise InputError("Give one saved result, or two models that have [values].")
    if second is not None:
        a, b = (m if isinstance(m, Model) else load(m) for m in (first, second))
        return [of_models(a.spec, b.spec, a.queries + b.queries)]
    assert not isinstance(first, Model)
    text = sources.read_text(first)
    if text.lstrip().startswith(("{", "[")) or os.fspath(first).lower().endswith(".json"):
        saved = (result for item in _json_values(text) for result in _results_in(item))
        return [of_result(result) for result in saved]
    document = sources.parse_document(text)
    one, other = _published_pair(document)
    return [of_models(one, other, default_queries(document))]


def _read(document: Any) -> Result:
    """Read a saved result, with the claims that it makes about its model."""
    if isinstance(document, Mapping) and document.get("format") == 1:
        document = migration.without_graph_answers(document)
    return Result.from_dict(document)


def _results_in(item: Any) -> list[Any]:
    """Return a saved result, or those in a line of an atlas."""
    evidence = item.get("evidence") if isinstance(item, Mapping) and "graph" in item else None
    return list(evidence.values()) if evidence and isinstance(evidence, Mapping) else [item]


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
