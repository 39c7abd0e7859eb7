"""The papers' appendices, or a model's own, recomputed; and an audit of what was printed.

tables(model=None, simulations=False)   an `Appendix`: `write(out)`, `to_latex()`, `[name]`
audit(papers=None)                      an `Audit`: its `findings` and `differences`
catalog(search="")                      the catalog's entries; `copy(entries, out)` saves them
"""

from typing import TYPE_CHECKING, Any

from symident.lazy import fetch

if TYPE_CHECKING:
    from symident.appendix.auditing import Audit, Finding, audit
    from symident.appendix.building import tables
    from symident.appendix.document import Appendix
    from symident.appendix.library import Entry, catalog, copy

__all__ = ["Appendix", "Audit", "Entry", "Finding", "audit", "catalog", "copy", "tables"]

_MODULES = {
    "auditing": "Audit Finding audit",
    "building": "tables",
    "document": "Appendix",
    "library": "Entry catalog copy",
}


def __getattr__(name: str) -> Any:
    # Listing the catalog should not wait for numpy and sympy.
    return fetch(__name__, _MODULES, name)


def __dir__() -> list[str]:
    return list(__all__)
