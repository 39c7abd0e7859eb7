"""Fixtures for the estimators' tests."""

import numpy as np
import pytest

from symident.estimate.weights import heavy_weights


@pytest.fixture
def plain_sandwich(monkeypatch):
    """Take no weights for heavy."""
    monkeypatch.setattr(heavy_weights, "_LIGHT", np.inf)
    monkeypatch.setattr(heavy_weights, "_HEAVY", np.inf)
