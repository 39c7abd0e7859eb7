"""An analysis of coarse data as JSON. Exact numbers are strings, and rounded ones are numbers."""

import dataclasses
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symident.coarse import Analysis

FORMAT = 1


def record(analysis: "Analysis") -> dict[str, Any]:
    problem = analysis.problem
    laws = {
        name: {
            "law": problem.laws[name],
            **{
                check.condition.replace(" ", "_"): {
                    "holds": check.holds,
                    "violations": check.violations,
                }
                for check in report.checks
            },
            "repair": report.repair,
            "likelihoods": report.likelihoods,
            "compatible": {
                key: {"holds": found.holds, "reason": found.reason}
                for key, found in report.compatible.items()
            },
        }
        for name, report in analysis.laws.items()
    }
    keys = {
        "format": FORMAT,
        "verdict": analysis.verdict,
        "answer": analysis.answer,
        "ignorable": analysis.ignorable,
        "estimate_changes": analysis.estimate_changes,
        "rejected": analysis.rejected,
        "mechanism": problem.mechanism,
        "states": problem.states,
        "total": problem.data.total if problem.data else None,
        "estimates": analysis.estimates,
        "bounds": analysis.bounds,
        "vertices": analysis.vertices,
        "events": analysis.events,
        "distinctness": {
            name: {"holds": found.holds, "reason": found.reason}
            for name, found in analysis.distinct.items()
        },
        "strong_maximum": analysis.strong,
        "weak_maxima": analysis.weak,
        "fit": analysis.fit,
        "tests": analysis.tests,
        "laws": laws,
        "notes": problem.notes,
    }
    return dict(_plain(keys))


def _plain(item: Any) -> Any:
    if isinstance(item, Fraction):
        return str(item)
    if isinstance(item, float):
        return float(item) if math.isfinite(item) else None
    if isinstance(item, Mapping):
        return {k if isinstance(k, str) else "|".join(k): _plain(v) for k, v in item.items()}
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    if hasattr(item, "powers"):  # A likelihood or a factor.
        return _plain(
            {"text": str(item), "exact": item.exact, "log": item.log, "error": item.error}
        )
    if hasattr(item, "columns"):  # A coarsening table.
        return _plain(item.table)
    if dataclasses.is_dataclass(item):
        names = (field.name for field in dataclasses.fields(item) if field.repr)
        return {name: _plain(getattr(item, name)) for name in names}
    return item
