"""The tables and figures of Jaeger (2005), from the catalog's coarse-data examples."""

from collections.abc import Iterable
from functools import partial

from symident import coarse
from symident.appendix.document import Section
from symident.appendix.exhibits import Cell, Plot, ValueTable
from symident.appendix.library import CATALOG
from symident.coarse.figures import simplex_figure, surface_figure
from symident.coarse.space import braces

_DIGITS = 6


def example(name: str) -> "coarse.Problem":
    return coarse.load(CATALOG / "coarse" / f"{name}.toml")


def sections() -> list[Section]:
    running, parametric = example("jaeger-table-1"), example("jaeger-example-4-12")
    data, family = parametric.data, parametric.family
    assert running.data and data and family
    fitted = coarse.fit(data, family)
    simplex = Plot(
        "jaeger-figure-2",
        "The laws that are compatible with the data (the paper's Figure 2)",
        draw=partial(simplex_figure, running.data, running.laws),
    )
    surfaces = Plot(
        "jaeger-figure-3",
        "The face-value and weak-car likelihoods (the paper's Figure 3)",
        draw=partial(surface_figure, data, family, fitted),
    )
    tables = [
        _laws(running),
        _conditions(running),
        _likelihoods(running, running.data),
        _maxima(running.data),
        _vertices(running.data),
    ]
    return [
        Section(
            "Coarse data: the running example",
            [*tables, simplex],
            [f"After Jaeger (2005). {_observed(running.data)}"],
        ),
        Section("Coarse data: Example 4.12", [_fit(data, fitted), surfaces], [_observed(data)]),
    ]


def number(value: "coarse.Value") -> Cell:
    """Return a likelihood exactly if its fraction is short."""
    exact = value.exact
    return exact if exact is not None and exact.denominator < 10**_DIGITS else float(value)


def _observed(data: "coarse.Data") -> str:
    counts = "; ".join(f"{braces(names)}: {count}" for names, count in data.observed.items())
    return f"The sets observed, with their counts: {counts}."


def _laws(problem: "coarse.Problem") -> ValueTable:
    recorded = {s for c in problem.coarsenings.values() for row in c.table.values() for s in row}
    recorded |= {(a, b) for a in problem.states for b in problem.states if a < b}
    sets = sorted(recorded, key=lambda names: (len(names), names))
    rows: list[list[Cell]] = [
        [law, w, c.law[w], *(c.entry(w, names) if w in names else None for names in sets)]
        for law, c in problem.coarsenings.items()
        for w in problem.states
    ]
    notes = ["A dash marks a set that does not hold the state. These three laws are the input."]
    columns = ["Law", "State", "p", *map(braces, sets)]
    title = "Three laws, and the probability of recording each set (the paper's Table 1)"
    return ValueTable("jaeger-table-1", title, columns, rows, notes, keys=2)


def _conditions(problem: "coarse.Problem") -> ValueTable:
    rows: list[list[Cell]] = []
    notes = []
    for law, c in problem.coarsenings.items():
        checks = (c.weak_car(), c.strong_car(), c.fair_evidence())
        repair = c.make_strong()
        rows.append([law, *_answers([*checks, repair])])
        notes += [f"{law} fails {k.condition}: {v}." for k in checks for v in k.violations]
        if not repair:
            notes.append(repair.reason)
    columns = ["Law", "Weak car", "Strong car", "Fair evidence", "Can be made strong"]
    return ValueTable(
        "jaeger-conditions", "Examples 3.3 and 3.6: the conditions", columns, rows, notes
    )


def _likelihoods(problem: "coarse.Problem", data: "coarse.Data") -> ValueTable:
    rows: list[list[Cell]] = [
        [
            name,
            number(coarse.face_value(data, law)),
            number(coarse.factor(data, [w for w, p in law.items() if p]).value),
            number(coarse.profile(data, law, "weak")),
            number(coarse.factor(data).value),
            number(coarse.profile(data, law, "strong")),
            *_answers(coarse.compatibility(data, law, kind) for kind in ("weak", "strong")),
        ]
        for name, law in problem.laws.items()
    ]
    columns = ["Law", "Face value", "Weak c", "Weak profile", "Strong c", "Strong profile"]
    columns += ["Weak-car maximum", "Strong-car maximum"]
    title = "Examples 3.8 and 4.8: likelihoods (the paper's Table 2)"
    notes = ["Each profile likelihood is its factor c times the face-value likelihood."]
    return ValueTable("jaeger-table-2", title, columns, rows, notes)


def _maxima(data: "coarse.Data") -> ValueTable:
    rows: list[list[Cell]] = [
        [
            braces(top.support),
            *(top.law[w] for w in data.states),
            number(top.face_value),
            *_answers([coarse.compatibility(data, top.law, "strong")]),
        ]
        for top in coarse.weak_maxima(data)
    ]
    columns = ["Support", *data.states, "Face value", "Strong-car maximum"]
    return ValueTable("jaeger-maxima", "Example 4.8: the weak-car maxima", columns, rows)


def _vertices(data: "coarse.Data") -> ValueTable:
    rows: list[list[Cell]] = [
        [i, *(vertex[w] for w in data.states)]
        for i, vertex in enumerate(coarse.Polytope(data).vertices(), 1)
    ]
    title = "The vertices of the compatible laws in Figure 2"
    return ValueTable("jaeger-vertices", title, ["Vertex", *data.states], rows)


def _fit(data: "coarse.Data", fitted: "coarse.Fit") -> ValueTable:
    strong, weak = fitted.strong, fitted.weak
    rows: list[list[Cell]] = [[key, strong.values[key], weak.values[key]] for key in strong.values]
    rows += [[f"P({w})", strong.law[w], weak.law[w]] for w in data.states]
    both = (strong, weak)
    rows += [
        ["Face-value likelihood", *(number(e.face_value) for e in both)],
        ["Factor c", *(number(coarse.factor(data, s).value) for s in ("*", weak.support))],
        ["Profile likelihood", *(number(e.likelihood) for e in both)],
        ["Likelihood-ratio statistic", fitted.statistics["strong"], fitted.statistics["weak"]],
    ]
    notes = ["The statistic compares each assumption with unrestricted coarsening."]
    title = "Example 4.12: the maximum under each assumption"
    columns = ["Quantity", "Strong car", "Weak car"]
    return ValueTable("jaeger-example-4-12", title, columns, rows, notes, _DIGITS)


def _answers(checks: Iterable[object]) -> list[Cell]:
    return ["yes" if check else "no" for check in checks]
