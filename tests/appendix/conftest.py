"""The papers' tables and their audit, each computed once."""

import pytest

from symident import appendix
from symident.document import plain


@pytest.fixture(scope="package")
def papers():
    return appendix.tables()


@pytest.fixture(scope="package")
def audit():
    return appendix.audit()


def text(table):
    return [[plain.inline(cell) for cell in row] for row in table.block().rows]
