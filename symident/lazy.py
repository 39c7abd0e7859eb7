"""A package's public names, each loaded from its module on first use."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def fetch(package: str, modules: Mapping[str, str], name: str) -> Any:
    """Serve a package's `__getattr__`. Each module is given with its names, parted by spaces."""
    for module, names in modules.items():
        if name in names.split():
            return getattr(import_module(f"{package}.{module}"), name)
    raise AttributeError(f"module {package!r} has no attribute {name!r}")
