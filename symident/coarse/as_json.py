"""An analysis of coarse data as JSON. Exact numbers are strings, and rounded ones are numbers."""

import json
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

from symident.coarse.answer import answer
from symident.coarse.car import Check, Repair
from symident.coarse.maxima import Maximum
from symident.coarse.records import AnalysisRecord, LawReport
from symident.coarse.values import Value
from symident.serialize import Json, to_json

if TYPE_CHECKING:
    from symident.coarse.parametric import Estimate, Fit

FORMAT = 1

_CHECKS = ("weak_car", "strong_car", "fair_evidence")

Record = dict[str, object]


def record(analysis: AnalysisRecord) -> dict[str, Json]:
    problem, weak = analysis.problem, analysis.weak
    weak_maxima = {"maxima": list(map(_maximum, weak)), "complete": weak.complete} if weak else None
    keys = {
        "format": FORMAT,
        "verdict": analysis.verdict,
        "answer": answer(analysis),
        **_pick(analysis, "ignorable", "estimate_changes", "rejected"),
        **_pick(problem, "mechanism", "states"),
        "total": problem.data.total if problem.data else None,
        **_pick(analysis, "estimates", "bounds", "vertices", "events"),
        "distinctness": {a: _pick(d, "holds", "reason") for a, d in analysis.distinct.items()},
        "strong_maximum": _maximum(analysis.strong) if analysis.strong else None,
        "weak_maxima": weak_maxima,
        "fit": _fit(analysis.fit) if analysis.fit else None,
        "tests": analysis.tests,
        "laws": {name: _law(problem.laws[name], report) for name, report in analysis.laws.items()},
        "notes": problem.notes,
    }
    return dict(json.loads(to_json(keys)))


def _pick(source: object, *names: str) -> Record:
    return {name: getattr(source, name) for name in names}


def _value(value: Value) -> Record:
    log = value.log if math.isfinite(value.log) else None
    return {"text": str(value), "exact": value.exact, "log": log, "error": value.error}


def _maximum(maximum: Maximum) -> Record:
    keys = _pick(maximum, "law", "support", "exact")
    return keys | {"face_value": _value(maximum.face_value), "unique": maximum.unique}


def _estimate(estimate: "Estimate") -> Record:
    values = {"face_value": _value(estimate.face_value), "likelihood": _value(estimate.likelihood)}
    return vars(estimate) | values


def _fit(fit: "Fit") -> Record:
    estimates = {name: _estimate(getattr(fit, name)) for name in ("strong", "weak", "unrestricted")}
    return vars(fit) | estimates | {"by_support": list(map(_estimate, fit.by_support))}


def _law(law: Mapping[str, Fraction], report: LawReport) -> Record:
    return {
        "law": law,
        **dict(zip(_CHECKS, map(_check, report.checks), strict=False)),
        "repair": None if report.repair is None else _repair(report.repair),
        "likelihoods": {name: _value(value) for name, value in report.likelihoods.items()},
        "compatible": {a: _pick(c, "holds", "reason") for a, c in report.compatible.items()},
    }


def _check(check: Check) -> Record:
    violations = [_pick(violation, "set", "entries", "expected") for violation in check.violations]
    return {"holds": check.holds, "violations": violations}


def _repair(repair: Repair) -> Record:
    table = repair.repaired.table if repair.repaired else {}
    return vars(repair) | {
        "repaired": {state: _by_text(row) for state, row in table.items()} or None,
        "forced": _by_text(repair.forced) if repair.forced else None,
    }


def _by_text(row: Mapping[tuple[str, ...], Fraction]) -> Record:
    return {"|".join(states): entry for states, entry in row.items()}
