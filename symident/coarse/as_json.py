"""An analysis of coarse data as JSON. Exact numbers are strings, and rounded ones are numbers."""

import json
import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from symident import serialize
from symident.coarse.car import Check, Repair, Violation
from symident.coarse.compatible import Compatibility
from symident.coarse.description import answer
from symident.coarse.distinct import Distinctness
from symident.coarse.maxima import Maximum
from symident.coarse.records import AnalysisRecord, LawReport
from symident.coarse.values import Value

FORMAT = 1

_CHECKS = ("weak_car", "strong_car", "fair_evidence")
_KEYS: dict[type, tuple[str, ...]] = {
    Maximum: ("law", "support", "exact", "face_value", "unique"),
    Check: ("holds", "violations"),
    Violation: ("set", "entries", "expected"),
    Compatibility: ("holds", "reason"),
    Distinctness: ("holds", "reason"),
}
"""The attributes that are written. Any other result is written whole."""


def to_json(analysis: AnalysisRecord) -> str:
    problem, weak = analysis.problem, analysis.weak
    keys = {
        "format": FORMAT,
        "verdict": analysis.verdict,
        "answer": answer(analysis),
        **_pick(analysis, "ignorable", "estimate_changes", "rejected"),
        **_pick(problem, "mechanism", "states"),
        "total": problem.data.total if problem.data else None,
        **_pick(analysis, "estimates", "bounds", "vertices", "events"),
        "distinctness": analysis.distinct,
        "strong_maximum": analysis.strong,
        "weak_maxima": {"maxima": weak, "complete": weak.complete} if weak else None,
        **_pick(analysis, "fit", "tests"),
        "laws": {name: _law(problem.laws[name], report) for name, report in analysis.laws.items()},
        "notes": problem.notes,
    }
    return json.dumps(keys, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, Fraction | np.generic):
        return serialize.to_builtins(value)
    if isinstance(value, Value):
        log = value.log if math.isfinite(value.log) else None
        return {"text": str(value), "exact": value.exact, "log": log, "error": value.error}
    if isinstance(value, Repair):
        table = value.repaired.table if value.repaired else {}
        return vars(value) | {
            "repaired": {state: _by_text(row) for state, row in table.items()} or None,
            "forced": _by_text(value.forced) if value.forced else None,
        }
    return _pick(value, *_KEYS[type(value)]) if type(value) in _KEYS else vars(value)


def _pick(source: object, *names: str) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}


def _law(law: Mapping[str, Fraction], report: LawReport) -> dict[str, object]:
    checks = dict(zip(_CHECKS, report.checks, strict=False))
    return {"law": law, **checks, **_pick(report, "repair", "likelihoods", "compatible")}


def _by_text(row: Mapping[tuple[str, ...], Fraction]) -> dict[str, Fraction]:
    return {"|".join(states): entry for states, entry in row.items()}
