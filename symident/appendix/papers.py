"""The appendices of the criss-cross and mediation papers, from the catalog's models.

Only the models and the papers' own pairs of laws are read from the catalog. Such a pair is shown
only if it verifies. Every other entry of every table comes from the engines.
"""

from collections.abc import Sequence
from dataclasses import replace

from symident import budget
from symident.api import Model, load, verify
from symident.appendix import parts
from symident.appendix.document import Section
from symident.appendix.exhibits import Cell, Exhibit, ValueTable
from symident.appendix.proofs import Prover
from symident.document.blocks import Math
from symident.model.sources import catalog_path, read_document
from symident.results import Jacobian, KnownSets, Result, Verdict

_USING = "P(X | Y)"
_EXAMPLES = {
    "multivariate-normal": ("B.2.1", "multivariate normal cause, covariance known"),
    "multinomial-3": ("B.2.2", "multinomial cause, 3 trials, no reference slope"),
    "multinomial-3-reference": ("B.2.2", "multinomial cause, 3 trials, a reference slope"),
    "multinomial-1": ("B.2.2", "multinomial cause, 1 trial, no reference slope"),
    "multinomial-1-reference": ("B.2.2", "multinomial cause, 1 trial, a reference slope"),
    "bivariate-normal": ("C.1", "bivariate normal"),
    "inverse-link": ("C.2", "normal outcome with an inverse link"),
    "cells": ("C.3.1", "two binary variables, by their cells"),
    "bernoulli": ("C.3.2", "two Bernoulli variables"),
    "bernoulli-normal": ("C.4", "Bernoulli cause, normal outcome"),
    "poisson-normal": ("C.5", "Poisson count, normal outcome"),
    "exponential-normal": ("C.6", "exponential cause, normal outcome"),
    "exponential": ("C.7", "two exponential variables"),
}
"""The section of the paper that has each example, and its subject."""
_VARIANTS = {
    "multinomial-3": "B.2.2, 3 trials",
    "multinomial-3-reference": "B.2.2, 3 trials, b3 = 0",
    "multinomial-1": "B.2.2, 1 trial",
    "multinomial-1-reference": "B.2.2, 1 trial, b3 = 0",
}
_CANDIDATES = {"cells": ("p1", "p2", "1 - p1 - p2 - p4", "p4", "P(X=1)", "P(Y=1)")}
_DENSITY = (
    "Here dnorm is the normal density. The paper's text calls it the distribution function, with "
    "which the pair is not valid."
)
_CASES = ("i", "ii", "iii", "iv", "v", "vi")
_THEOREMS = {
    "theorem-1": ("Theorem 1", "MY", "Y is always seen"),
    "theorem-2": ("Theorem 2(i)", "MY", "R_Y depends on R_M"),
    "theorem-2-ii": ("Theorem 2(ii)", "MY", "R_Y depends on R_M, and R_M on nothing"),
    "theorem-3": ("Theorem 3", "MY", "R_Y depends on Y"),
    "theorem-4": ("Theorem 4", "MY", "R_Y depends on M"),
    "later-outcome-a": ("Later outcome (a)", "MYS", "always seen"),
    "later-outcome-b": ("Later outcome (b)", "MYS", "R_S depends on R_Y"),
    "later-outcome-c": ("Later outcome (c)", "MYS", "R_S depends on Y"),
}
"""The place of each result, the variables whose levels are varied, and the mechanism."""


def entry(entry_name: str) -> Model:
    """Return a catalog entry, even where a file of the same name lies in the working folder."""
    return load(catalog_path(entry_name))


def printed_pair(
    stem: str, topic: str, remarks: Sequence[str] = ()
) -> tuple[list[ValueTable], list[str]]:
    """Return the table of a paper's own pair, or else a note on why it is not valid."""
    outcome = verify(catalog_path(stem))
    if not outcome:
        return [], [f"{topic}: the paper's own pair is left out. {outcome}"]
    published = read_document(catalog_path(stem))["published"]
    first, second = published["first"], published["second"]
    rows = [[Math(key), *(parts.exact(str(law[key])) for law in (first, second))] for key in first]
    columns = ["Quantity", "First law", "Second law"]
    title = f"{topic}: the paper's own pair"
    return [ValueTable(f"{stem}-printed", title, columns, rows, [str(outcome), *remarks])], []


def criss_cross(prover: Prover) -> list[Section]:
    stem = "criss-cross-normal-counterexample"
    normal = entry(stem)
    printed, invalid = printed_pair(stem, "Appendix A", [_DENSITY])
    first = Section(
        "Criss-cross, appendix A: two normal laws that fit the same data",
        [*printed, *parts.counterexample(stem, "Appendix A", normal.check("target"))],
        [_laws(normal), *invalid],
    )
    sections, rows = [], []
    for example in budget.track("Criss-cross examples", list(_EXAMPLES)):
        section, row = _example(example, prover)
        sections.append(section)
        rows.append(row)
    columns = ["Example", "Parameters", "Rank", "Sets", "Size", "With a twin", "Whole observed law"]
    notes = [
        f"The rank and the minimal known sets take {_USING} as the only evidence, as the paper "
        "does. The last column is the verdict on the target law with nothing known, from the whole "
        "observed law. A twin is a second solution with that set known."
    ]
    summary = ValueTable("criss-cross-summary", "The criss-cross examples", columns, rows, notes)
    about = "After Guo, Zhao and Nabi (2023). The graph is X → Y → R_X → R_Y, with X → R_Y."
    return [Section("Criss-cross: summary", [summary], [about]), first, *sections]


def _example(example: str, prover: Prover) -> tuple[Section, list[Cell]]:
    section, subject = _EXAMPLES[example]
    place = _VARIANTS.get(example, section)
    stem = f"criss-cross-{example}"
    model = entry(stem)

    def given(known: Sequence[str]) -> Jacobian:
        return model.jacobian(using=None if place == "C.1" else _USING, known=known)

    jacobian = _moments(given(())) if place == "C.1" else given(())
    among = _CANDIDATES.get(example)
    answer = model.known_sets("parameters", using=_USING, among=among)
    exhibits: list[Exhibit] = [
        parts.equations(stem, place, jacobian),
        parts.matrix(stem, place, jacobian),
        parts.known_sets(stem, place, answer, among, jacobian, given),
    ]
    title = f"Criss-cross, {section}: {subject}"
    result = model.check("target")
    verdict = str(result.verdict)
    if result.verdict == Verdict.UNDECIDED and result.unique is False:
        verdict += ", with two laws that fit"
    row = [place, len(jacobian.parameters), jacobian.rank, *_sets(answer), verdict]
    proved = [result for _, result in answer.sets if result.settled]
    proof = prover.blocks(proved[0]) if proved else []
    return Section(title, exhibits, [_laws(model)], proof), row


def _moments(jacobian: Jacobian) -> Jacobian:
    """C.1 reads the mean and variance of X given Y, which are the first equations, and no more."""
    equations = dict(list(jacobian.equations.items())[: jacobian.rank])
    return replace(
        jacobian, equations=equations, matrix=jacobian.matrix[: jacobian.rank, :], notes=()
    )


def _sets(answer: KnownSets) -> list[Cell]:
    """Return the number of minimal sets, their size, and those that leave two solutions."""
    twins = tuple(" and ".join(known) for known, result in answer.sets if result.unique is False)
    return [
        len(answer.sets),
        max((len(known) for known, _ in answer.sets), default=0),
        twins or None,
    ]


def _laws(model: Model) -> str:
    nodes = model.spec.nodes.values()
    return " ".join(f"{node.name} is {node.family}." for node in nodes if node.family)


def mediation(prover: Prover) -> list[Section]:
    cases, rows = [], []
    for case in budget.track("Counterexamples", _CASES):
        stem = f"mediation-counterexample-{case}"
        model = entry(stem)
        result = model.check("target")
        topic = f"Counterexample ({case})"
        printed, invalid = printed_pair(stem, topic)
        pairs = [*printed, *parts.counterexample(stem, topic, result)]
        title = f"Mediation: counterexample ({case})"
        cases.append(Section(title, pairs, invalid, prover.blocks(result)))
        rows.append([f"({case})", *_case(model, result)])
    columns = ["Case", "M", "Y", "Parents of R_Y", "Parameters", "Rank", "Identified all the same"]
    notes = ["M and Y give their numbers of levels. The last column holds at almost every law."]
    summary = ValueTable(
        "mediation-counterexamples", "The six counterexamples", columns, rows, notes
    )
    about = (
        "After Zuo, Ghosh, Ding and Yang (2022), within one stratum of treatment and covariates. "
        "Each case has the paper's own pair, a pair that symident found, and the proof."
    )
    theorems = [
        Section(
            f"Mediation: {place}, with two levels each",
            [],
            proof=prover.blocks(
                entry(f"mediation-{example}").check("target", levels=dict.fromkeys(varied, 2))
            ),
        )
        for example, (place, varied, _) in _THEOREMS.items()
    ]
    return [Section("Mediation: counterexamples", [summary], [about]), *cases, _counts(), *theorems]


def _case(model: Model, result: Result) -> list[Cell]:
    nodes = model.spec.nodes
    fixed = [key for key, verdict in result.entries.items() if verdict == Verdict.GENERIC]
    return [
        len(nodes["M"].levels),
        len(nodes["Y"].levels),
        tuple(map(Math, nodes["R_Y"].parents)) if "R_Y" in nodes else None,
        result.parameters,
        result.rank,
        tuple(map(Math, fixed)) or "nothing",
    ]


def _counts() -> Section:
    grids, rows = [], []
    for example in budget.track("Category counts", list(_THEOREMS)):
        place, varied, mechanism = _THEOREMS[example]
        ranges = dict.fromkeys(varied, range(2, 5))
        table = entry(f"mediation-{example}").level_table(ranges, "target")
        grids.append(parts.counts(f"mediation-{example}", place, table))
        rows.append([place, mechanism, parts.rule(table)])
    summary = ValueTable(
        "mediation-conditions",
        "The category counts under which the target law is identified",
        ["Result", "Mechanism", "Condition"],
        rows,
        [
            "A letter stands for its variable's number of levels: the paper's J is M, and its K is "
            "Y. Each condition is fitted to the verdicts at 2 to 4 levels, in the tables that "
            "follow, and is not a proof for larger counts."
        ],
    )
    return Section("Mediation: category counts", [summary, *grids])
