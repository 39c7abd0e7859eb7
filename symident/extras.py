"""Optional packages, each imported on first use."""

from importlib import import_module
from typing import Any

from symident.errors import MissingExtraError


def need(module: str, extra: str, purpose: str) -> Any:
    """Return a module of an extra, or say which extra to install for this purpose."""
    try:
        return import_module(module)
    except ImportError:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}, from the extra `{extra}`. In a clone of "
            f'symident, run: pip install ".[{extra}]"'
        ) from None
