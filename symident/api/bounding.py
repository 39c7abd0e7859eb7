"""The methods of `Model` for the range of a query."""

from symident.api.base import Base


class Bounding(Base):
    pass
