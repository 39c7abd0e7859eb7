"""The public interface: `Model`, `load` and `verify`."""

from symident.api.model import Model, load
from symident.api.verification import verify, verify_all
from symident.model.sources import catalog_names
from symident.results import Result, Verdict

__all__ = ["Model", "Result", "Verdict", "catalog_names", "load", "verify", "verify_all"]
