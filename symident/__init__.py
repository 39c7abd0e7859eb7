"""Is this missing-not-at-random model identified? A verdict with its evidence.

>>> import symident
>>> symident.Model("Y -> R_Y", {"Y": 2}).check().verdict == "not-identified"
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symident.errors import (
    InputError,
    LimitError,
    MissingExtraError,
    NoEstimateError,
    SymidentError,
    UnjustifiedError,
)

if TYPE_CHECKING:
    from symident.api import Model, ModelText, catalog_names, load, stopped_by, verify
    from symident.atlases.survey import atlas
    from symident.results import Result, Verdict

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "LimitError",
    "MissingExtraError",
    "Model",
    "ModelText",
    "NoEstimateError",
    "Result",
    "SymidentError",
    "UnjustifiedError",
    "Verdict",
    "atlas",
    "catalog_names",
    "load",
    "stopped_by",
    "verify",
]


def __getattr__(name: str) -> Any:
    # numpy and FLINT load on first use, so that `symident --help` does not wait for them.
    if name in ("appendix", "coarse", "edit", "teach"):
        return import_module(f"symident.{name}")
    if name == "atlas":
        return import_module("symident.atlases.survey").atlas
    if name in __all__:
        return getattr(import_module("symident.api"), name)
    raise AttributeError(f"module 'symident' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
