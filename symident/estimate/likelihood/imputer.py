"""Completed copies of the user's table, drawn only where the data determine the law of the gaps."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from symident.data import completed
from symident.data.reading import Reading
from symident.data.sample import Sample
from symident.data.table import DataTable
from symident.errors import InputError, LimitError, UnjustifiedError
from symident.estimate import knowns, methods
from symident.estimate.likelihood import mle
from symident.estimate.precheck import Precheck, not_identified
from symident.estimate.procedure import Settings
from symident.model.document import from_document
from symident.model.names import listing
from symident.model.question import Question
from symident.model.spec import Spec
from symident.verdicts import Verdict

MAX_CELLS = 100_000_000

_DOUBTS = {
    Verdict.CONDITIONAL: "is identified only under the conditions that `symident check` lists",
    Verdict.LOCAL: "is only known to be locally identified",
    Verdict.UNDECIDED: "is not known to be identified",
}


@dataclass(frozen=True, eq=False, repr=False)
class Imputer:
    """What a fit keeps for `Fit.imputed`. The draws are those that multiple imputation pools."""

    document: Mapping[str, Any]
    """The model, in a form that can be pickled."""
    sample: Sample
    table: DataTable
    reading: Reading
    settings: Settings

    def __call__(self, verbatim: bool) -> pd.DataFrame:
        size = self.sample.counts.sum() * self.table.frame.shape[1]
        if size * (self.settings.imputations + 1) > MAX_CELLS:
            raise LimitError(f"Completed data may have at most {MAX_CELLS:,} cells. Ask for fewer.")
        spec = knowns.valued(from_document(self.document), True)[0]
        with np.errstate(all="ignore"):
            copies = self._copies(spec)
        return completed.stacked(spec, self.table, self.reading, self.sample, copies, verbatim)

    def _copies(self, spec: Spec) -> list[Sample]:
        settings, sample = self.settings, self.sample
        method = self._method(spec)
        precheck = Precheck(Question.read(spec, "target"), settings.seconds, settings.varied)
        verdict = precheck.check(precheck.read("full" if method == "mle" else "target")).verdict
        if verdict == Verdict.NOT_IDENTIFIED:
            raise _refusal(f"that needs the whole law of the missing values. {not_identified()}")
        estimator, thorough = mle.Estimator(spec, method, ()), verdict in _DOUBTS
        seen, starts = estimator.fit(sample, settings.seed, thorough=thorough, test=False)
        if not seen.converged:
            raise _refusal("no maximum of the likelihood was found for these data.")
        if seen.has_rivals:
            raise _refusal("several maxima fit these data, and draws from one would hide the rest.")
        top, draws = estimator.imputed(sample, settings.seed, thorough)
        copies = list(islice(draws, settings.imputations))
        if open_ := [name for name, e in seen.values.items() if math.isnan(e.estimate)]:
            whole = estimator.fit(copies[0], settings.seed, starts=[top], test=False)[0].values
            if made_up := [name for name in open_ if math.isfinite(whole[name].estimate)]:
                raise _refusal(
                    f"these data leave {listing(made_up)} undetermined, and imputed values would "
                    "seem to settle that."
                )
        if thorough:
            _warn(f"The law from which the values were drawn {_DOUBTS[verdict]}.")
        if not starts:
            _warn(
                "The fit is at or near a limit of the model, so the imputations may vary too "
                "little. Compare an analysis of them with the intervals of `fit`."
            )
        if sample.survey and sample.survey.is_clustered:
            _warn(
                "Each unit's values were drawn without regard to its cluster, so Rubin's rules "
                "give too narrow intervals, even if each copy is analysed with its weights, strata "
                "and clusters. The intervals of `fit` allow for this."
            )
        elif sample.weights is not None or sample.survey is not None:
            _warn(
                "The parameters were drawn with the survey's design, but each unit's values "
                "independently. Analyse each copy with its weights and strata."
            )
        return copies

    def _method(self, spec: Spec) -> str:
        """Return the method whose likelihood gives the draws."""
        asked = self.settings.method
        if not any(np.isnan(self.sample.values[name]).any() for name in spec.variables):
            raise InputError("No value of the model's variables is missing, so none is imputed.")
        if asked == "complete-case":
            raise _refusal("the method complete-case drops units. Leave out --method.")
        if spec.samples:
            raise _refusal("imputation fills in one sample that sees every variable.")
        is_at_random = asked == "ignorable" or mle.leaves_out_mechanism(spec, "multiple-imputation")
        method = "ignorable" if is_at_random else "mle"
        if reason := methods.no_likelihood(spec, method):
            raise _refusal(f"the model has no law to draw from: {reason}.{_advice(spec)}")
        if comparison := methods.comparison(spec, method):
            _warn(f"The imputations are for comparison only: {comparison}")
        return method


def _advice(spec: Spec) -> str:
    """Suggest a regression on its parents for each hidden variable, and indicator, with no law."""
    lines = []
    for name in (*spec.indicator_of, *spec.indicators):
        node = spec.nodes[name]
        is_open = any(not spec.nodes[other].levels for other in (name, *node.parents))
        is_needed = name in spec.variables or any(p in spec.indicator_of for p in node.parents)
        if is_open and is_needed and not node.family and len(node.levels) <= 2:
            family = "Bernoulli" if node.levels else "Normal"
            lines.append(f'{name} = "{family}(~ {" + ".join(node.parents) or 1})"')
    return f" Under [variables], declare families such as {listing(lines, 6)}." if lines else ""


def _refusal(reason: str) -> UnjustifiedError:
    return UnjustifiedError(f"Nothing is imputed, since {reason}")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
