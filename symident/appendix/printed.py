"""What the three papers print, as the catalog records it in printed/PAPER.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy

from symident.appendix.library import CATALOG
from symident.errors import InputError, did_you_mean
from symident.model.arguments import Reader
from symident.serialize import Json

PAPERS = ("criss-cross", "mediation", "coarse")
AUDIT_TABLES = {paper: f"audit-{paper}" for paper in PAPERS}


@dataclass(frozen=True)
class Claim:
    paper: str
    source: str
    where: str
    says: str
    check: str
    """The name of the computation that tests it, or "private" or "reading" if none can."""
    printed: Json
    """The answer that the paper prints, as TOML."""
    why: str
    """The explanation, should the computation not agree."""
    arguments: Mapping[str, Json]

    def __getitem__(self, key: str) -> Json:
        return self.arguments[key]


def chosen(papers: str | Sequence[str] | None) -> list[str]:
    """Return the papers that are named, in their usual order, or else all three."""
    names = [name.lower() for name in ([papers] if isinstance(papers, str) else papers or PAPERS)]
    for name in (name for name in names if name not in PAPERS):
        hint = did_you_mean(name, PAPERS) or f" Choose among {', '.join(PAPERS)}."
        raise InputError(f"There is no paper {name}.{hint}")
    return [paper for paper in PAPERS if paper in names]


def claims(papers: Sequence[str]) -> list[Claim]:
    """A claim takes the keys of its group, unless it gives them itself."""
    recorded = []
    for paper in papers:
        document = tomllib.loads((CATALOG / "printed" / f"{paper}.toml").read_text("utf-8"))
        for group in document["group"]:
            for particular in group.pop("claims", [{}]):
                keys = group | particular
                where, says, check, why = (
                    " ".join(keys.pop(key, "").split()) for key in ("where", "says", "check", "why")
                )
                value = keys.pop("printed", None)
                recorded.append(
                    Claim(paper, document["source"], where, says, check, value, why, keys)
                )
    return recorded


def expression(written: str) -> sympy.Expr:
    """Read a printed formula with the grammar of families, which runs none of it."""
    reader = Reader(written, {})
    return reader.value(reader.tree)
