"""The counts of an atlas, by verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

from symident import serialize
from symident.document.blocks import Block, Column, Document, Paragraph, Table
from symident.document.described import Described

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
class Atlas(Described):
    """How many graphs earn each verdict, for the target law and for the full law.

    Attributes
    ----------
    variables, levels : int
        The number of variables in each graph, and of levels of each variable.
    graphs : int
        The number of graphs, up to renaming the variables.
    target, full : mapping of str to int
        The number of graphs with each verdict. `local` is split into "local-refuted" and
        "local-unsettled".
    timed_out : int
        The graphs for which more time might give a stronger verdict.
    refused : int
        The graphs that are `undecided` because the check raised an error.
    """

    variables: int
    levels: int
    graphs: int
    target: Mapping[str, int]
    full: Mapping[str, int]
    timed_out: int
    refused: int

    def to_json(self) -> str:
        """Return the attributes as one line of JSON."""
        return serialize.to_json(self)

    def document(self, width: int = 80, everything: bool = False) -> Document:
        variables = f"{self.variables} variables" if self.variables > 1 else "1 variable"
        size = f"{self.graphs:,} graphs on {variables} with {self.levels} levels"
        rows = [[KINDS[k], f"{self.target[k]:,}", f"{self.full[k]:,}"] for k in KINDS]
        columns = [Column(least=30), Column("right", least=10), Column("right", least=10)]
        document: list[Block] = [
            Paragraph(f"{size}, up to renaming."),
            Table([["verdict", "target law", "full law"]], rows, columns),
        ]
        if self.timed_out:
            advice = "A longer --timeout may settle them, in `check` or in a new atlas."
            fact = f"Time ran out on {self.timed_out:,}, marked `timed_out` in the file."
            document.append(Paragraph(f"{fact} {advice}"))
        if self.refused:
            fact = f"{self.refused:,} could not be checked. Their lines give the `error`."
            document.append(Paragraph(fact))
        return document
