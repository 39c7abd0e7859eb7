"""Bring a stored result up to the current format.

Format 1 kept its conditions as sentences alone, and every format keeps a formula's lines and an
obstruction's path as text. So this is the one place that reads a sentence. The phrases below are
those that were stored, and never change.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict

from symident.conditions import Condition, Kind, assumptions
from symident.model.names import listing, number_in
from symident.serialize import Json


def to_current(document: Mapping[str, Json]) -> dict[str, Json]:
    """Return a stored result of any format with the fields of today's `Result`."""
    current = _from_format_1(document) if document["format"] == 1 else dict(document)
    if obstruction := current.get("obstruction"):
        words = re.findall(r"`[^`]+`|\S+", obstruction["edges"])
        nodes = [word.strip("`") for word in words[::2]]
        current["obstruction"] = {
            "name": obstruction["name"],
            "nodes": nodes,
            "arrows": words[1::2],
        }
    lines = (current.get("formula") or "").split("\n")
    rows = (current.get("latex") or "").split("\n")[1:-1]
    current["typed_lines"] = [
        (line, "", row.removeprefix("& ").removesuffix(r" \\"))
        for line, row in zip(lines, rows, strict=False)
        if len(rows) == len(lines)
    ]
    return current


def _from_format_1(document: Mapping[str, Json]) -> dict[str, Json]:
    """Type the conditions. A `generic` verdict that rests on completeness becomes `conditional`."""
    conditions = [_typed(text) for text in document.get("conditions", ())]
    migrated = {**document, "format": 2, "typed_conditions": [*map(asdict, conditions)]}
    migrated["steps"] = [_step(step) for step in document.get("steps", ())]
    if document["verdict"] == "generic" and assumptions(conditions):
        migrated["verdict"] = "conditional"
    if counted := _counted_from_zero(document):
        migrated["notes"] = [
            f"This was saved by a version that counted the levels of {listing(counted)} as 0, 1, 2 "
            "in order, whatever numbers they are. Its verdict and values are about those counts. "
            "Check the model again to use the numbers.",
            *document.get("notes", ()),
        ]
    return migrated


def _counted_from_zero(document: Mapping[str, Json]) -> list[str]:
    """Return the variables with numbers as labels that a mean, an order or a family may use."""
    model = document.get("model") or {}
    variables = model.get("variables", {})
    asked = [document["query"], *model.get("known", ())]
    texts = [text for text in asked if re.search(r"[<>]|\b(E|NIE|NDE)\s*[\[(]", text, re.I)]
    texts += [family for family in variables.values() if isinstance(family, str)]
    return [
        name
        for name, labels in variables.items()
        if isinstance(labels, list)
        and any(number_in(str(label)) not in (None, k) for k, label in enumerate(labels))
        and any(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text) for text in texts)
    ]


def is_for_some_mechanisms(scope: str) -> bool:
    """Say whether a scope limits `not-identified` to the mechanisms of the result's pair."""
    return scope.endswith("; shown for the mechanisms below, not for every one")


def without_graph_answers(document: Mapping[str, Json]) -> dict[str, Json]:
    """Leave out the answers that format 1 gave of the bare graph, and not of the model."""
    answers = {"mechanism": "MNAR", "complete_cases": False}
    return {**document, **{key: None for key, old in answers.items() if document.get(key) == old}}


def _step(step: Mapping[str, Json]) -> dict[str, Json]:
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
