"""Put an appendix together: the papers', or a model's own."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from symident import budget
from symident.api import Model, load
from symident.api.model import Texts
from symident.appendix import printed, user_model
from symident.appendix.document import Appendix, Section
from symident.appendix.exhibits import ValueTable
from symident.appendix.proofs import Prover
from symident.budget import DEFAULT_TIMEOUT
from symident.errors import InputError, LimitError, whole_number
from symident.model.levels import Levels
from symident.model.sources import Source
from symident.sweep import Runner

MAX_REPLICATES = 100_000

_STUDIES = {
    "criss-cross": ("criss_cross_study", "Criss-cross: simulations"),
    "mediation": ("mediation_study", "Mediation: simulations"),
}
"""Each paper's study is a module with a function `exhibits(count, runner, seed)`."""


def tables(
    model: Model | Source | None = None,
    *,
    papers: Texts = None,
    query: Texts = None,
    known: Texts = None,
    using: str | None = None,
    among: Texts = None,
    levels: Levels | None = None,
    simulations: bool = False,
    replicates: int | None = None,
    sample_size: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    progress: budget.Progress | None = None,
) -> Appendix:
    """Recompute the papers' tables and figures or, given a model, make those of the model.

    Parameters
    ----------
    model : Model, str or path, optional
        Whatever `symident.load` takes. With none, the appendix is the papers'.
    papers : str or sequence of str, optional
        With no model: some of "criss-cross", "mediation" and "coarse". By default, all three.
    query, known, using, levels : optional
        With a model: as in `Model.check`. There may be several queries.
    among : str or sequence of str, optional
        With a model: the candidates for known sets, as in `Model.known_sets`.
    simulations : bool
        Whether to run the papers' simulation studies, or one at the model's values.
    replicates : int, optional
        The number of simulated data sets, in place of each study's own.
    sample_size : int, optional
        With a model: the number of units in each, by default 1,000.
    seed : int
        The seed of the simulations.
    jobs : int
        The number of local processes that share them.
    scheduler : str, optional
        The address of a Dask cluster to use instead.
    timeout : float or None
        With a model: the seconds allowed for each answer.
    progress : callable, optional
        Is told of each step, as in `Model.check`.

    Examples
    --------
    >>> tables("self-censoring")["own-verdicts"].rows
    [['target', 'not-identified', 3, 2, None]]
    """
    runner = Runner(jobs, scheduler)
    if replicates is not None and whole_number(replicates, "replicates", least=2) > MAX_REPLICATES:
        raise LimitError(f"The limit is {MAX_REPLICATES:,} replicates.")
    if sample_size is not None:
        whole_number(sample_size, "sample size", least=10)
    whole_number(seed, "seed")
    if not simulations:
        _refuse("needs --simulations", replicates=replicates, sample_size=sample_size)
    with budget.allow(budget.seconds(None), progress):
        if model is None:
            given = {"query": query, "known": known, "using": using, "among": among}
            _refuse("needs a model", **given, levels=levels, sample_size=sample_size)
            sections = _papers(printed.chosen(papers), simulations, replicates, runner, seed)
            return Appendix("Recomputed appendices", sections)
        _refuse("does not go with a model", paper=papers)
        asked = model if isinstance(model, Model) else load(model)
        asked = (asked if levels is None else asked.with_levels(levels)).asking(query, known=known)
        if simulations:
            asked.simulate(1)  # Refuses at once a model that cannot be simulated.
        sections = user_model.sections(asked, using, among, timeout)
        if simulations:
            from symident.appendix import user_study

            sections.append(user_study.section(asked, sample_size, replicates, runner, seed))
        return Appendix(asked.title or "Identification of the model", sections)


def _papers(
    papers: Sequence[str], simulations: bool, replicates: int | None, runner: Runner, seed: int
) -> list[Section]:
    from symident.appendix import jaeger
    from symident.appendix.papers import criss_cross, mediation

    prover = Prover()
    makers: dict[str, Callable[[], list[Section]]] = {
        "criss-cross": partial(criss_cross, prover),
        "mediation": partial(mediation, prover),
        "coarse": jaeger.sections,
    }
    sections = []
    for paper in papers:
        sections += makers[paper]()
        if simulations and paper in _STUDIES:
            module, title = _STUDIES[paper]
            study = import_module(f"symident.appendix.{module}")
            sections.append(Section(title, study.exhibits(replicates, runner, seed)))
    sections += prover.lemmas()
    rows = [
        [claim.source, claim.where, claim.why]
        for claim in printed.claims(papers)
        if claim.check == "private"
    ]
    if rows:
        title, columns = "Tables that need private data", ["Paper", "Table", "Why"]
        sections.append(Section("Not recomputed", [ValueTable("private", title, columns, rows)]))
    return sections


def _refuse(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} {reason}.")
