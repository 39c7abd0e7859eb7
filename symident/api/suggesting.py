"""The methods of `Model` for what would identify a query."""

from symident.api.base import Base


class Suggesting(Base):
    pass
