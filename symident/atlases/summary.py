"""The counts of an atlas, by verdict."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

KINDS = {
    "identified": "identified",
    "generic": "generic",
    "local-refuted": "local, with a second solution",
    "local-unsettled": "local, uniqueness unsettled",
    "not-identified": "not-identified",
    "undecided": "undecided",
}


def kind(verdict: str, unique: bool | None) -> str:
    """Return the key of `KINDS` under which an answer is counted."""
    if verdict == "local":
        return "local-unsettled" if unique is None else "local-refuted"
    return verdict


@dataclass(frozen=True)
class Atlas:
    """How many graphs earn each verdict, for the target law and for the full law."""

    variables: int
    levels: int
    graphs: int
    target: Mapping[str, int]
    full: Mapping[str, int]
    timed_out: int
    """The graphs for which more time might give a stronger verdict."""
    refused: int
    """The graphs that are `undecided` because the check raised an error."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def __str__(self) -> str:
        rows = [("verdict", "target law", "full law")]
        rows += [(KINDS[k], f"{self.target[k]:,}", f"{self.full[k]:,}") for k in KINDS]
        size = f"{self.variables} variable{'s' * (self.variables > 1)} with {self.levels} levels"
        lines = [f"{self.graphs:,} graphs on {size}, up to renaming.", ""]
        lines += [f"  {name:<30}{target:>12}{full:>12}" for name, target, full in rows]
        if self.timed_out:
            lines += [
                "",
                f"Time ran out on {self.timed_out:,}, marked `timed_out` in the file. A longer",
                "--timeout may settle them, in `check` or in a new atlas.",
            ]
        if self.refused:
            lines += ["", f"{self.refused:,} could not be checked. Their lines give the `error`."]
        return "\n".join(lines)
