"""The public interface: `Model`, `ModelText`, `load` and `verify`."""

from symident.api.model import Model, load
from symident.api.model_text import ModelText
from symident.api.verification import verify, verify_all
from symident.budget import stopped_by
from symident.model.sources import catalog_names
from symident.results import Result, Verdict

__all__ = [
    "Model",
    "ModelText",
    "Result",
    "Verdict",
    "catalog_names",
    "load",
    "stopped_by",
    "verify",
    "verify_all",
]
