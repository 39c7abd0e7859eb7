"""The methods of `Model` for pictures and reports."""

from symident.api.base import Base


class Drawing(Base):
    pass
