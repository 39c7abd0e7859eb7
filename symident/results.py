"""What a check returns, and its JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from enum import StrEnum
from typing import Any

from symident import migration
from symident.conditions import Condition, assumptions
from symident.errors import InputError

FORMAT = 2


class Verdict(StrEnum):
    """Each member equals its string. docs/verdicts.md says what each guarantees."""

    IDENTIFIED = "identified"
    GENERIC = "generic"
    CONDITIONAL = "conditional"
    LOCAL = "local"
    NOT_IDENTIFIED = "not-identified"
    UNDECIDED = "undecided"

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def of_formula(cls, conditions: Sequence[Condition], everywhere: bool) -> "Verdict":
        """Return what a formula earns. `everywhere` says that only its conditions can fail it."""
        if assumptions(conditions):
            return cls.CONDITIONAL
        return cls.IDENTIFIED if everywhere and not conditions else cls.GENERIC


UNIQUE = (Verdict.IDENTIFIED, Verdict.GENERIC, Verdict.CONDITIONAL)
"""The verdicts that give a query one value, strongest first."""


def as_printed(answer: Any, printer: Any, _: bool) -> None:
    """Show an answer in IPython as `print` does. A dataclass's own repr would hide a base's."""
    printer.text(str(answer))


@dataclass(frozen=True)
class Counterexample:
    """Two laws of a model with the same observed law and different values of the query.

    Numbers are exact strings, or pairs of them that enclose an irrational number.
    """

    exact: bool
    first: Mapping[str, Any]
    second: Mapping[str, Any]
    values: Mapping[str, Any] = field(default_factory=dict)
    """Some cells of the query, each with its value under the first law and under the second."""
    observed: Mapping[str, str] = field(default_factory=dict)
    """The shared observed law, unless it is large."""
    special: bool = False
    """Whether the pair was built at a law where the rank is lower than the generic rank."""
    algebraic: Mapping[str, Any] | None = None
    """If the second law is irrational: its entries, exactly, in a number field."""
    model: Mapping[str, Any] | None = None
    """If the model leaves state spaces open: the special case, with levels, that the pair is in."""


@dataclass(frozen=True)
class Result:
    """The verdict on one query, with its evidence."""

    query: str
    verdict: Verdict
    scope: str
    parameters: int | None = None
    rank: int | None = None
    error_bound: float = 0
    formula: str | None = None
    counterexample: Counterexample | None = None
    model: Mapping[str, Any] = field(default_factory=dict)
    subject: str = ""
    """The query in words, such as "the target law P(X, Y)"."""
    unique: bool | None = None
    """Whether the query's value was shown to be unique, shown not to be, or neither."""
    entries: Mapping[str, Verdict] = field(default_factory=dict)
    """The strongest verdict shown, along the way, for each free table entry."""
    steps: tuple[Mapping[str, Any], ...] = ()
    """The formula's steps, as data that `verify` can run."""
    notes: tuple[str, ...] = ()
    timed_out: bool = False
    using: str | None = None
    """The conditional that was the only evidence, if one was."""
    exceptional: tuple[str, ...] = ()
    """Those of the conditions' failures that are equations in the parameters, such as b = 0."""
    combinations: tuple[str, ...] = ()
    """Combinations of parameters that the evidence determines, when it does not determine all."""
    functional_form: bool | None = None
    """Whether the same graph without its families fails, if that was tested."""
    at_values: Mapping[str, Any] | None = None
    latex: str | None = None
    """A formula from the graph, for amsmath's math mode."""
    mechanism: str | None = None
    """MCAR, MAR or MNAR."""
    complete_cases: bool | None = None
    """Whether the units with the query's variables seen give its value; None if not shown."""
    testable: tuple[str, ...] = ()
    obstruction: Mapping[str, str] | None = None
    typed_conditions: tuple[Condition, ...] = ()
    succeeds_at: Mapping[str, int] | None = None
    """Numbers of levels of the open variables at which the query is locally identified."""
    fails_at: Mapping[str, int] | None = None
    """Numbers of levels of the open variables at which it moves, at almost every law."""
    set_aside: tuple[str, ...] = ()
    """The nodes that cannot bear on the verdict, and that the rank and the pair leave out."""

    @property
    def conditions(self) -> tuple[str, ...]:
        """The conditions in words."""
        return tuple(condition.text for condition in self.typed_conditions)

    @property
    def settled(self) -> bool:
        """Whether the verdict is `identified`, `generic` or `conditional`."""
        return self.verdict in UNIQUE

    @property
    def variables(self) -> tuple[str, ...]:
        """The model's variables, in the order of the keys that `evaluate` takes."""
        from symident.model.document import from_document

        return from_document(self.model).variables

    def evaluate(self, table: Mapping[Any, Any]) -> dict[str, Any]:
        """Run the formula on counts or probabilities, keyed by tuples of the variables' values.

        None is a missing value. Each cell of the query comes back as an exact fraction.
        """
        from symident.formula.tabulated import evaluate

        return evaluate(self, table)

    def noting(self, note: str) -> "Result":
        return replace(self, notes=(*self.notes, note))

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.to_json())
        return document

    def to_json(self) -> str:
        document: dict[str, Any] = {"format": FORMAT}
        for key, value in asdict(self).items():
            document[key] = value
            if key == "formula":
                document["conditions"] = self.conditions
        return json.dumps(document)

    @classmethod
    def from_dict(cls, document: Any) -> "Result":
        """Read a saved result. Keys that this version does not know are passed over."""
        if not isinstance(document, Mapping) or "verdict" not in document:
            raise InputError("This is not a result. Save one with `symident check MODEL --json`.")
        if document.get("format") not in (1, FORMAT):
            raise InputError(
                f"The result has format {document.get('format')!r:.20}, and this version of "
                f"symident reads the numbers 1 and {FORMAT}. "
                "If it is from a later version, upgrade symident."
            )
        kinds = {"query": str, "scope": str, "model": Mapping, "entries": Mapping}
        lists = ("steps", "conditions", "typed_conditions", "notes", "set_aside")
        _require_types(document, kinds | dict.fromkeys(lists, list))
        try:
            if document["format"] == 1:
                document = migration.from_format_1(document)
            values = _fields(cls, document)
            values["typed_conditions"] = _conditions(document)
            values["verdict"] = Verdict(values["verdict"])
            values["entries"] = {k: Verdict(v) for k, v in values.get("entries", {}).items()}
            if values.get("counterexample") is not None:
                tables = dict.fromkeys(("first", "second", "values", "observed"), Mapping)
                pair = _fields(Counterexample, dict(values["counterexample"]))
                _require_types(pair, tables)
                values["counterexample"] = Counterexample(**pair)
            values |= {key: tuple(v) for key, v in values.items() if isinstance(v, list)}
            return cls(**values)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The result is damaged: {error!s:.200}") from None

    _repr_pretty_ = as_printed

    def __str__(self) -> str:
        from symident.report.text import describe

        return describe(self)

    def _repr_html_(self) -> str:
        from symident.report import web

        return web.cell(web.pictured(self) + web.result(self))


@dataclass(frozen=True)
class KnownSets:
    """Every minimal set of quantities whose knowledge makes a query at least locally identified."""

    query: str
    subject: str
    using: str = ""
    sets: tuple[tuple[tuple[str, ...], Result], ...] = ()
    """Each set, with the result of checking the query when it is known."""
    combinations: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    complete: bool = True
    """False if the sets could not be listed."""

    def to_json(self) -> str:
        keys = (
            "verdict",
            "unique",
            "exceptional",
            "conditions",
            "typed_conditions",
            "formula",
            "counterexample",
            "notes",
        )
        sets = [
            {"known": known} | {k: v for k, v in r.to_dict().items() if k in keys}
            for known, r in self.sets
        ]
        return json.dumps({**vars(self), "using": self.using or None, "sets": sets})

    _repr_pretty_ = as_printed

    def __str__(self) -> str:
        from symident.report.known_sets import describe

        return describe(self)


@dataclass(frozen=True)
class Jacobian:
    """The map from a model's parameters to its evidence, and its derivative, in sympy."""

    parameters: Mapping[Any, str]
    """Each unknown's symbol, with the name or table entry that it stands for."""
    equations: Mapping[str, Any]
    matrix: Any
    """A row for each equation and a column for each parameter."""
    rank: int
    determinant: Any
    """The factored minor on `minor_rows`: 0 if the rank is not full, None if it is too large."""
    minor_rows: tuple[str, ...]
    sources: Mapping[str, str] = field(default_factory=dict)
    """Where each equation comes from, unless its name says."""
    notes: tuple[str, ...] = ()

    def to_json(self) -> str:
        from symident.model.functions import write

        return json.dumps(
            {
                "parameters": {str(symbol): name for symbol, name in self.parameters.items()},
                "equations": {name: write(expr) for name, expr in self.equations.items()},
                "jacobian": [[*map(write, row)] for row in self.matrix.tolist()],
                "rank": self.rank,
                "determinant": None if self.determinant is None else write(self.determinant),
                "minor_rows": self.minor_rows,
                "sources": self.sources,
                "notes": self.notes,
            }
        )

    def to_latex(self) -> str:
        from symident.report.jacobian import latex

        return latex(self)

    _repr_latex_ = to_latex

    _repr_pretty_ = as_printed

    def __str__(self) -> str:
        from symident.report.jacobian import describe

        return describe(self)


@dataclass(frozen=True)
class Verification:
    """What rechecking some evidence showed. `valid` is None when it could not be settled."""

    valid: bool | None
    message: str
    cell: str | None = None
    """The first cell or entry that is wrong, if there is one."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def __bool__(self) -> bool:
        return self.valid is True

    _repr_pretty_ = as_printed

    def __str__(self) -> str:
        word = {True: "Valid", False: "Not valid", None: "Unsettled"}[self.valid]
        return f"{word}: {self.message}"


def _conditions(document: Mapping[str, Any]) -> tuple[Condition, ...]:
    """Return the conditions that a reader of the file is shown, each with its type."""
    typed = map(Condition.from_document, document.get("typed_conditions", ()))
    by_text = {condition.text: condition for condition in typed}
    return tuple(by_text.get(text, Condition(str(text))) for text in document.get("conditions", ()))


def _fields(cls: Any, document: Mapping[str, Any]) -> dict[str, Any]:
    values = {f.name: document[f.name] for f in fields(cls) if f.name in document}
    for required in (f.name for f in fields(cls) if f.default is f.default_factory is MISSING):
        if required not in values:
            raise InputError(f"The key `{required}` is missing.")
    return values


def _require_types(document: Mapping[str, Any], kinds: Mapping[str, type]) -> None:
    for key, kind in kinds.items():
        if key in document and not isinstance(document[key], kind):
            raise InputError(f"Its `{key}` is not of the right type.")
