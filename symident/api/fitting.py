"""The methods of `Model` for estimates and simulated data."""

from symident.api.base import Base


class Fitting(Base):
    pass
