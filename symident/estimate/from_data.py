"""Read a table of data against a model, and fit it at each point of a grid."""

from dataclasses import replace

from symident import budget
from symident.data.files import Source
from symident.data.matching import Codes
from symident.estimate import knowns
from symident.estimate.fits import Fit, Fits
from symident.estimate.procedure import Procedure, Settings
from symident.estimate.reading import read_data
from symident.model.spec import Spec


def fit_from_data(
    spec: Spec,
    queries: tuple[str, ...],
    data: Source,
    counts: str | None,
    weights: str | None,
    na: Codes,
    grid: knowns.Grid | None,
    settings: Settings,
) -> Fit | Fits:
    """Do the work of `Model.fit`."""
    points = list(knowns.points(spec, () if grid is None else grid))
    first_point, first_model = points[0]
    settings = replace(settings, brief=bool(first_point))
    is_oracle = settings.method == "oracle"
    spec, sample = read_data(first_model, queries, data, is_oracle, counts, weights, na)
    fits = []
    for point, told in budget.track("Fitting", points):
        procedure = Procedure(replace(spec, known=told.known), queries, settings)
        fits.append(replace(procedure(sample), grid=point))
    return Fits(tuple(fits)) if first_point else fits[0]
