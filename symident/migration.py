"""Bring a stored result up to the current format.

Format 1 kept its conditions as sentences alone, so this is the one place that reads a sentence.
The phrases below are those that format 1 wrote, and never change.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from symident.conditions import Condition, Kind, assumptions


def from_format_1(document: Mapping[str, Any]) -> dict[str, Any]:
    """Type the conditions. A `generic` verdict that rests on completeness becomes `conditional`."""
    conditions = [_typed(text) for text in document.get("conditions", ())]
    migrated = {**document, "format": 2, "typed_conditions": [*map(asdict, conditions)]}
    migrated["steps"] = [_step(step) for step in document.get("steps", ())]
    if document["verdict"] == "generic" and assumptions(conditions):
        migrated["verdict"] = "conditional"
    return migrated


def _step(step: Mapping[str, Any]) -> dict[str, Any]:
    typed = {
        key: [asdict(_typed(text)) for text in step[key]]
        for key in ("discharged", "conditions")
        if key in step
    }
    return {**step, **typed}


def _typed(text: str) -> Condition:
    if " is complete in " in text:
        return Condition(text, Kind.COMPLETE)
    if text.endswith(" is not 0"):
        return Condition.nonzero(text.removesuffix(" is not 0"))
    if " has rank " in text or " have rank " in text:
        return Condition(text, Kind.RANK)
    return Condition(text)
