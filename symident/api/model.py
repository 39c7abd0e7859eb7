"""`Model` and `load`. A method reads its arguments, and hands over to the package that works.

Those packages load on first use, so that no command waits for what it does not need.
"""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx

from symident import budget, outputs
from symident.budget import DEFAULT_TIMEOUT
from symident.errors import InputError, LimitError, whole_number
from symident.model import sources
from symident.model.document import default_queries, from_document
from symident.model.levels import Levels, with_levels
from symident.model.names import texts
from symident.model.query_reader import refuse_unused_ranges, settled
from symident.model.question import Question
from symident.model.spec import Spec
from symident.results import KnownSets, Result

if TYPE_CHECKING:
    import pandas as pd
    import sympy

    from symident.bounds.outcomes import RangeOption
    from symident.bounds.results import Bounds
    from symident.data.files import Source
    from symident.data.reading import Codes
    from symident.estimate.fits import Fit, Fits
    from symident.estimate.knowns import Grid
    from symident.jacobian import Jacobian
    from symident.proofs.proof import Proof
    from symident.suggest.results import Suggestions
    from symident.suggest.verdict_table import LevelTable, Ranges

CHECK_TIMEOUT = 10.0

Texts = str | Sequence[str] | None


class Model:
    """A missingness DAG with its state spaces. The arguments are the keys of a model file.

    Parameters
    ----------
    graph : str or networkx.DiGraph
        Edges such as "X -> Y -> R_Y", or dagitty or DOT text. R_Y is 1 when Y is seen.
    variables : dict, optional
        For each node, a number of levels, a list of labels, "continuous", or a family such as
        "Normal(a + b*X, var=v)". A variable that is left out may have any state space.
    query : str or list of str, optional
        What the methods ask by default. Without it, they ask for the target law.
    known : str or list of str, optional
        Parameters, quantities or equations that are known from elsewhere.
    latent : str or list of str, optional
        The nodes that are never seen.
    monotone : list of str, optional
        Variables in order of dropout: once one is missing, so are the rest.
    mechanism : str, optional
        The law of all the indicators: a name such as "mar", a pattern graph or a formula.
    samples : list of dict, optional
        For each sample, what it `sees`, the units `given`, its `do` and its `name`.
    groups : dict, optional
        Names that each stand for several variables.
    functions : str or list of str, optional
        The unknown functions that the families use.
    indicators : dict, optional
        The indicators that are not named as R_Y is, each with what it hides.
    parameters : dict, optional
        The ranges of parameters.
    values : dict, optional
        Values of parameters or table entries, for `simulate`, `verify` and `at_values`.
    title : str, optional

    Examples
    --------
    >>> Model("Z -> Y -> R_Y", {"Z": 2, "Y": 2}).check("P(Y)").conditions
    ('the 2x2 table P(Y, Z, R_Y=1) has rank 2',)
    """

    def __init__(
        self,
        graph: str | nx.DiGraph,
        variables: Mapping[str, Any] | None = None,
        *,
        query: Texts = None,
        known: Texts = None,
        latent: Texts = None,
        monotone: Texts = None,
        mechanism: str | None = None,
        samples: Sequence[Mapping[str, Any]] | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
        functions: Texts = None,
        indicators: Mapping[str, Any] | None = None,
        parameters: Mapping[str, str] | None = None,
        values: Mapping[str, Any] | None = None,
        title: str = "",
    ) -> None:
        self._spec = from_document(
            {
                "graph": graph,
                "variables": variables,
                "known": known,
                "latent": latent,
                "monotone": monotone,
                "mechanism": mechanism,
                "samples": samples,
                "groups": groups,
                "functions": functions,
                "indicators": indicators,
                "parameters": parameters,
                "values": values,
                "title": title,
            }
        )
        self._queries = default_queries({"query": query})

    @property
    def title(self) -> str:
        """The title, or "" if there is none."""
        return self._spec.title

    @property
    def spec(self) -> Spec:
        """The model's nodes, laws and known statements, as the engines read them."""
        return self._spec

    @property
    def queries(self) -> tuple[str, ...]:
        """The queries that the model asks by default."""
        return self._queries

    @property
    def graph(self) -> nx.DiGraph:
        """A copy of the graph. Each node has the attributes `role`, `latent` and `levels`.

        An undirected edge has `dir="none"`. A seen copy that is a cause is a bare node.
        """
        graph = nx.DiGraph()
        for name, node in self._spec.nodes.items():
            graph.add_node(name, role=node.role, latent=node.role == "latent", levels=node.levels)
            graph.add_edges_from((parent, name) for parent in node.drawn)
            graph.add_edges_from((f"{variable}*", name) for variable in node.copies)
        for variables in self._spec.groups.values():
            graph.add_edges_from(itertools.combinations(variables, 2))
        graph.add_edges_from(self._spec.undirected, dir="none")
        return graph

    def with_levels(self, levels: Levels) -> "Model":
        """Return a copy with other numbers of levels.

        Parameters
        ----------
        levels : int, dict or str
            One count for the variables that have none, or counts by name, as in "X=3,Y=2".
        """
        return self._of(with_levels(self._spec, levels), self._queries)

    def asking(self, query: Texts = None, *, known: Texts = None) -> "Model":
        """Return a copy with other default queries or more that is known, having read them all.

        Parameters
        ----------
        query : str or list of str, optional
            The queries that take the place of the model's.
        known : str or list of str, optional
            As for `check`.
        """
        spec, queries = self._amended(known, None), self._asked(query)
        for text in queries:
            Question.read(spec, text)
        return self._of(spec, queries)

    def to_toml(self) -> str:
        """Return the model as a model file."""
        from symident.model.writing import to_toml

        return to_toml(self._spec, self._queries)

    def check(
        self,
        query: str | None = None,
        *,
        known: Texts = None,
        using: str | None = None,
        levels: Levels | None = None,
        at_values: bool = False,
        sample_size: int = 1_000,
        timeout: float | None = DEFAULT_TIMEOUT,
        seed: int = 0,
        progress: budget.Progress | None = None,
    ) -> Result:
        """Say whether a query is identified, and give the evidence.

        Parameters
        ----------
        query : str, optional
            Such as "target", "full", "P(Y | X)" or "E[Y]". By default, the model's first.
        known : str or list of str, optional
            Parameters, quantities or equations to add to those that the model knows.
        using : str, optional
            A conditional, such as "P(X | Y)", to take as the only evidence.
        levels : int, dict or str, optional
            As for `with_levels`.
        at_values : bool
            Whether to test the rank at the model's values, and give the standard errors to expect.
        sample_size : int
            The number of units that those standard errors are for.
        timeout : float or None
            The seconds after which the result holds what was shown so far.
        seed : int
            It chooses the counterexample, and does not change a settled verdict.
        progress : callable, optional
            Called with a stage's name, its steps done and its steps in all.

        Returns
        -------
        Result
            The verdict, with a formula or a counterexample where one was found.
        """
        from symident.identify import planner

        if sample_size < 1:
            raise InputError("The sample size must be 1 or more.")
        with budget.allow(budget.seconds(timeout), progress):
            question = self._question(query, known, using, levels)
            return planner.check(question, seed, sample_size if at_values else None)

    def prove(
        self,
        query: str | None = None,
        *,
        known: Texts = None,
        using: str | None = None,
        levels: Levels | None = None,
        lemma_proofs: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "Proof":
        """Check a query, and write the verdict's proof as for the appendix of a paper.

        Parameters
        ----------
        query, known, using, levels, timeout, progress : optional
            As for `check`.
        lemma_proofs : bool
            Whether to prove the lemmas too, and not only to state them.

        Returns
        -------
        Proof
            It prints as text, and has `to_latex`, `to_markdown`, `to_html` and `save`.
        """
        result = self.check(
            query, known=known, using=using, levels=levels, timeout=timeout, progress=progress
        )
        return result.prove(lemma_proofs)

    def known_sets(
        self,
        query: str | None = None,
        *,
        using: str | None = None,
        among: Texts = None,
        known: Texts = None,
        levels: Levels | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> KnownSets:
        """Return every minimal set of parameters whose knowledge fixes a query.

        Parameters
        ----------
        among : str or list of str, optional
            The quantities that could be known. By default, each parameter.
        query, using, known, levels, timeout, progress : optional
            As for `check`.
        """
        from symident.identify import known_sets

        with budget.allow(budget.seconds(timeout), progress):
            question = self._question(query, known, using, levels)
            return known_sets.known_sets(question, tuple(dict.fromkeys(texts(among, "among"))))

    def jacobian(
        self,
        *,
        known: Texts = None,
        using: str | None = None,
        levels: Levels | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "Jacobian":
        """Return the evidence's equations, their Jacobian, rank and factored determinant.

        Parameters
        ----------
        known, using, levels, timeout, progress : optional
            As for `check`.
        """
        from symident.identify import equations

        with budget.allow(budget.seconds(timeout), progress):
            return equations.jacobian(self._question("target", known, using, levels))

    def observed_law(self, *, levels: Levels | None = None) -> dict[str, "sympy.Expr"]:
        """Return, in sympy, each observed cell's probability or each pattern's density.

        Parameters
        ----------
        levels : int, dict or str, optional
            As for `with_levels`.
        """
        from symident.identify import equations

        return equations.observed_law(self._amended(None, levels))

    def suggest(
        self,
        query: str | None = None,
        *,
        known: Texts = None,
        levels: Levels | None = None,
        most: int = 6,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
        listener: Callable[["Suggestions"], None] | None = None,
    ) -> "Suggestions":
        """Return the smallest changes that identify a query, each checked and with its model file.

        Parameters
        ----------
        query, known, levels, timeout, progress : optional
            As for `check`.
        most : int
            The most single changes of each kind. There are half as many combinations.
        listener : callable, optional
            Called with the answer so far: once with the verdict as things stand, and again with
            each suggestion. If the verdict is slow, a preview may come first, marked `timed_out`.
        """
        from symident.suggest.advice import suggest

        if most < 1:
            raise InputError("Ask for 1 or more suggestions of each kind.")
        with budget.allow(budget.seconds(timeout), progress):
            return suggest(self._question(query, known, None, levels), most, listener)

    def level_table(
        self,
        levels: "Ranges",
        query: str | None = None,
        *,
        known: Texts = None,
        using: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "LevelTable":
        """Return a query's verdict at each combination of numbers of levels.

        Parameters
        ----------
        levels : str, range or dict
            Text such as "M=2..4,Y=2..4", or a range or a list of counts for each name.
        query, known, using, timeout, progress : optional
            As for `check`. Each combination is given the time in `timeout`.
        """
        from symident.suggest.verdict_table import level_table

        ask, spec = self._asker(query, using), self._amended(known, None)
        with budget.allow(budget.seconds(None), progress):
            return level_table(spec, ask, levels, budget.seconds(timeout))

    def bounds(
        self,
        data: "Source",
        query: Texts = None,
        *,
        counts: str | None = None,
        weights: str | None = None,
        na: "Codes" = (),
        id: str | None = None,
        time: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        known: Texts = None,
        levels: Levels | None = None,
        range: "RangeOption" = None,
        against: str | bool | None = None,
        tolerance: float = 1e-4,
        solver: str = "auto",
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "Bounds":
        """Return the range of a query over all laws of a model that fit a table.

        Parameters
        ----------
        data : path, pandas.DataFrame or dict of columns
            A row for each unit, or with `counts` for each cell.
        query : str or list of str, optional
            Numbers, or tables for a range on each cell. By default, the model's queries.
        counts : str, optional
            The column of frequencies or probabilities.
        weights : str, optional
            The column of sampling weights.
        na : value, list or dict, optional
            Codes that mean missing, in every column or by column.
        id, time : str, optional
            For long data, the columns that say whose each row is, and of which visit. The variable
            ``Y4`` or ``Y_4`` is then the column ``Y`` at time 4, and an absent row is missing.
        strata, cluster : str, optional
            The columns of a survey's strata and clusters, for design-based errors.
        known : str or list of str, optional
            Statements that restrict the model, such as ``"OR(Y, R_Y) <= 2"``.
        levels : int or dict, optional
            Levels for undeclared variables. Those left open are read from the data.
        range : str or dict, optional
            The limits of a continuous outcome: ``"Y=0,52"`` or ``{"Y": (0, 52)}``.
        against : str or bool, optional
            A quantity, to get the range at each of 21 values of it. True picks a log odds ratio
            of response.
        tolerance : float, default 1e-4
            The work stops when the outer and the attained range are this close.
        solver : {"auto", "own", "scip"}, default "auto"
            "own" proves every bound. "auto" turns to SCIP, if it is installed, when that is slow.
        timeout : float or None, default 60
            Seconds after which the ranges so far are returned.
        progress : callable, optional
            Told of each stage as the work goes on.

        Returns
        -------
        Bounds
            For each number, an outer range that no fitting law leaves, and a range that fitting
            laws attain. With units or counts, `interval` is a 95% confidence interval.

        Raises
        ------
        InputError
            If a node that bears on the query has neither levels nor limits, or the data do not
            match the model.

        Examples
        --------
        >>> from symident import Model
        >>> data = {"Y": ["yes", "no", None], "n": [30, 50, 20]}
        >>> Model("Y -> R_Y", {"Y": ["no", "yes"]}).bounds(data, "P(Y=yes)", counts="n").attained
        (0.3, 0.5)
        """
        from symident.bounds.from_data import bounds_from_data
        from symident.data.reading import Reading

        reading = Reading(counts, weights, na, id, time, strata, cluster)
        limit, spec = budget.seconds(timeout), self._amended(known, levels)
        queries = self._asked(query)
        against = against if isinstance(against, bool) else _one(against) or False
        with budget.allow(budget.seconds(None), progress):
            return bounds_from_data(
                spec, queries, data, reading, range, against, tolerance, solver, limit
            )

    def fit(
        self,
        data: "Source",
        query: Texts = None,
        *,
        method: str | None = None,
        known: Texts = None,
        grid: "Grid | None" = None,
        null: float | None = None,
        imputations: int = 0,
        levels: Levels | None = None,
        counts: str | None = None,
        weights: str | None = None,
        na: "Codes" = (),
        id: str | None = None,
        time: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        bootstrap: int = 0,
        seed: int = 0,
        jobs: int = 1,
        scheduler: str | None = None,
        timeout: float | None = CHECK_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> "Fit | Fits":
        """Estimate some queries from data. One that is not identified is withheld.

        Parameters
        ----------
        data : path, DataFrame or dict of columns
            A column for each variable, with its missing values left empty. With `[[samples]]`, a
            column `sample` names each row's; or give a dict with a table under each one's name.
        query : str or sequence of str, optional
            What to estimate. By default, the model's own queries.
        method : str, optional
            A likelihood ("mle", "em", "multiple-imputation"), a weighted estimator ("ipw", "aipw",
            "gmm", "pairwise", "gee", "optimal-gee", "eif", "means") or a comparison ("ignorable",
            "complete-case", "oracle"). By default, one that the model justifies.
        known : str or sequence of str, optional
            Equations to add to the model's, such as "OR(Y, R_Y) = 2".
        grid : dict or str, optional
            Known values to try in turn, such as ``{"g": [-2, 0, 2]}`` or ``"g=-2..2 by 0.5"``.
        null : float, optional
            The value that an interval reaches at a tipping point of the grid. By default, 0.
        imputations : int
            The number of completed copies, for `Fit.imputed` and for multiple imputation.
        levels : int or dict, optional
            The levels of variables that the model leaves undeclared.
        counts : str, optional
            The column that says how many units each row stands for.
        weights : str, optional
            The column of sampling weights.
        na : str, number or sequence, optional
            Codes that mean "missing". "Y=99" is a code for one column.
        id, time : str, optional
            For long data, the columns that say whose each row is, and of which visit. The variable
            ``Y4`` or ``Y_4`` is then the column ``Y`` at time 4, and an absent row is missing.
        strata, cluster : str, optional
            The columns of a survey's strata and clusters, for design-based errors.
        bootstrap : int
            The number of resamples for percentile intervals. With 0, there is no bootstrap.
        seed : int
            The seed of random starts, imputations and resamples.
        jobs : int
            The number of processes for the bootstrap.
        scheduler : str, optional
            The address of a Dask scheduler, to run the bootstrap on.
        timeout : float or None
            The seconds allowed for a check of identification. The fit itself has no limit.
        progress : callable, optional
            Called with a stage's name, its steps done and its steps in all.

        Returns
        -------
        Fit or Fits
            With a grid, a `Fit` for each of its points.

        Raises
        ------
        InputError
            If the data do not match the model, or the model does not justify the method.

        Examples
        --------
        >>> from symident import Model
        >>> data = {"Y": ["yes", "no", None], "n": [30, 50, 20]}
        >>> fit = Model("Y; R_Y", {"Y": ["no", "yes"]}).fit(data, "P(Y=yes)", counts="n")
        >>> round(fit["P(Y=yes)"].estimate, 6)
        0.375
        """
        from symident.data.reading import Reading
        from symident.estimate import methods
        from symident.estimate.from_data import fit_from_data
        from symident.estimate.procedure import Settings
        from symident.sweep import Runner

        reading = Reading(counts, weights, na, id, time, strata, cluster)
        settings = Settings(
            replicates=whole_number(bootstrap, "number of resamples"),
            imputations=whole_number(imputations, "number of imputations"),
            seed=whole_number(seed, "seed"),
            method=None if method is None else methods.named(method),
            runner=Runner(jobs, scheduler),
            explicit=bool(query),
            seconds=budget.seconds(timeout),
        )
        spec, queries = self._amended(known, levels), self._asked(query)
        with budget.allow(budget.seconds(None), progress):
            return fit_from_data(spec, queries, data, reading, grid, null, settings)

    def simulate(
        self,
        n: int,
        *,
        seed: int = 0,
        values: Mapping[str, Any] | None = None,
        complete: bool = False,
    ) -> "pd.DataFrame":
        """Draw units from the model at its `[values]`.

        Parameters
        ----------
        n : int
            The number of units, in each sample if there are several.
        seed : int
            The same seed gives the same data.
        values : dict, optional
            Parameters or table entries, to add to the model's `[values]` or to replace some.
        complete : bool
            Whether to hide nothing. The latents and the indicators then have columns too.

        Returns
        -------
        pandas.DataFrame
            A column for each variable, with NA for what is not seen. With `[[samples]]`, the first
            column is `sample`.

        Raises
        ------
        InputError
            If a node has no law, or a parameter has no valid value.

        Examples
        --------
        >>> from symident import Model
        >>> model = Model("Y; R_Y", {"Y": "Poisson(m)", "R_Y": "Bernoulli(1/2)"})
        >>> model.simulate(100, values={"m": 3}).shape
        (100, 1)
        """
        from symident.estimate import simulation

        n, seed = whole_number(n, "number of units", least=1), whole_number(seed, "seed")
        if not isinstance(values, Mapping | None):
            raise InputError('Give the values by name, as in values={"b": 0.5}.')
        spec = simulation.with_values(self._spec, values or {})
        return simulation.as_frame(spec, simulation.simulate(spec, n, seed), complete)

    def draw(
        self,
        format: str | None = None,
        *,
        out: outputs.Target | None = None,
        query: str | None = None,
        known: Texts = None,
        levels: Levels | None = None,
        obstruction: bool | Result = True,
        standalone: bool = False,
        force: bool = False,
    ) -> str | bytes:
        """Draw the graph, with its indicators, latents and obstruction marked.

        Parameters
        ----------
        format : {"svg", "png", "tikz", "dot", "dagitty"}, optional
            By default the one that the ending of `out` names, or else "svg".
        out : path, optional
            A file to write as well.
        query, known, levels : optional
            The question whose obstruction is marked, as for `check`.
        obstruction : bool or Result
            Whether to mark the obstruction. None is marked if the query is identified. Given the
            query's result, it is not checked again.
        standalone : bool
            Whether to make TikZ a whole LaTeX document.
        force : bool
            Whether to replace `out` if it exists.

        Returns
        -------
        str or bytes
            Bytes for PNG, and text for the others. A notebook shows SVG and PNG as pictures.
        """
        from symident.api.pages import obstruction_of
        from symident.report import pictures

        kind = pictures.format_of(format, out, standalone)
        outputs.refuse_existing([out], force)
        ask, spec = self._asker(query, None), self._amended(known, levels)
        result = obstruction if isinstance(obstruction, Result) else None
        marks = obstruction_of(ask(spec), result) if obstruction else None
        content = pictures.draw(spec, marks, kind, standalone)
        outputs.write({Path(out): content} if out else {}, force)
        return content

    def report(
        self,
        out: outputs.Target | None = None,
        *,
        query: Texts = None,
        known: Texts = None,
        levels: Levels | None = None,
        data: "Source | None" = None,
        counts: str | None = None,
        weights: str | None = None,
        na: "Codes" = (),
        id: str | None = None,
        time: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        range: "RangeOption" = None,
        grid: "Grid | None" = None,
        null: float | None = None,
        force: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: budget.Progress | None = None,
    ) -> str:
        """Make one offline HTML page: each query's verdict and advice, the graph, the evidence.

        Parameters
        ----------
        out : path, optional
            A file to write as well.
        query : str or sequence of str, optional
            By default the model's queries.
        known, levels, timeout, progress : optional
            As for `suggest`. Each query has the time in `timeout`, and so has the analysis of data.
        data : path, DataFrame or dict of columns, optional
            Adds the patterns, the estimates beside the complete-case and MAR ones, bounds, and a
            sensitivity curve. The page names no row and no unit.
        counts, weights, na, id, time, strata, cluster, grid, null : optional
            As for `fit`. With no grid, the page says which one it chose.
        range : str or dict, optional
            As for `bounds`.
        force : bool
            Whether to replace `out` if it exists.

        Returns
        -------
        str
            The page. It has no script, and fetches nothing.
        """
        from symident.api.pages import report_page
        from symident.data.reading import PLAIN, Reading

        outputs.refuse_existing([out], force)
        spec, queries = self._amended(known, levels), self._asked(query)
        reading = Reading(counts, weights, na, id, time, strata, cluster)
        seconds, analysis = budget.seconds(timeout), None
        with budget.allow(budget.seconds(None), progress):
            if data is not None:
                from symident.api.analysis import Analysis, Choices

                choices = Choices(data, reading, range, grid, null)
                analysis = Analysis(spec, queries, choices, seconds)
            elif reading != PLAIN or range or grid or null is not None:
                raise InputError("The options for data need the data too. Give them with --data.")
            page = report_page(spec, queries, seconds, analysis)
        outputs.write({Path(out): page} if out else {}, force)
        return page

    def _repr_html_(self) -> str:
        from symident.report.model import cell

        return cell(self._spec)

    def _repr_svg_(self) -> str | None:
        with contextlib.suppress(LimitError):
            return str(self.draw("svg", obstruction=False))
        return None

    def __repr__(self) -> str:
        document = self._spec.to_document()
        return f"<symident.Model {self.title or document['graph']!r:.200}>"

    @classmethod
    def _of(cls, spec: Spec, queries: tuple[str, ...] = ("target",)) -> "Model":
        model = cls.__new__(cls)
        model._spec, model._queries = spec, queries
        return model

    def _asked(self, query: Texts) -> tuple[str, ...]:
        """Return the queries that are given, or else the model's."""
        return texts(query, "query") or self._queries

    def _amended(self, known: Texts, levels: Levels | None) -> Spec:
        """Return the model with more that is known, and with other levels."""
        spec = self._spec if levels is None else with_levels(self._spec, levels)
        spec = settled(
            replace(spec, known=tuple(dict.fromkeys(spec.known + texts(known, "known"))))
        )
        refuse_unused_ranges(spec)
        return spec

    def _asker(self, query: str | None, using: str | None) -> Callable[[Spec], Question]:
        """Return the function that puts one query, by default the first, to a model."""
        text, evidence = self._asked(_one(query))[0], (_one(using) or "").strip()
        return lambda spec: Question.read(spec, text, evidence)

    def _question(
        self, query: str | None, known: Texts, using: str | None, levels: Levels | None
    ) -> Question:
        return self._asker(query, using)(self._amended(known, levels))


def _one(text: str | None) -> str | None:
    if not isinstance(text, str | None):
        raise InputError("Give one query, as text. For several, call once for each.")
    return text


def load(source: sources.Source) -> Model:
    """Read a model.

    Parameters
    ----------
    source : str or path
        A TOML, dagitty or DOT file, a catalog entry, graph text, or "-" for standard input.
    """
    document = sources.read_document(source)
    return Model._of(from_document(document), default_queries(document))
