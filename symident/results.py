"""What `check`, `known_sets` and `verify` return, and their JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

from symident import migration, serialize
from symident.conditions import Condition
from symident.document.blocks import Document, Group, IfAbridged, Paragraph
from symident.document.described import HTML_WIDTH, Described
from symident.errors import InputError
from symident.jacobian import Jacobian
from symident.model.document import from_document
from symident.model.names import listing
from symident.records import Counterexample, Finding, ResultRecord
from symident.report import evidence, findings, known_sets, notes
from symident.report.verdict import headline
from symident.serialize import Json
from symident.verdicts import UNIQUE, Verdict

if TYPE_CHECKING:
    from symident.proofs.proof import Proof

__all__ = ["UNIQUE", "Counterexample", "Jacobian", "KnownSets", "Result", "Verdict", "Verification"]

FORMAT = 2

_KEYS_OF_A_SET = (
    "verdict",
    "formula",
    "conditions",
    "counterexample",
    "unique",
    "notes",
    "exceptional",
    "typed_conditions",
)


class Result(ResultRecord, Described):
    """The verdict on one query, with its evidence.

    `print(result)` gives the command's text. The attributes are the keys of its JSON.

    Attributes
    ----------
    query, subject : str
        The query as typed, and in words, such as "the target law P(X, Y)".
    verdict : Verdict
        It equals its string, such as "identified".
    scope : str
        The laws that the verdict is about.
    parameters, rank : int or None
        The model's dimension and the generic rank of the evidence, where they apply.
    error_bound : float
        The chance that a randomised step misled the verdict.
    unique : bool or None
        Whether the query's value was shown to be unique, shown not to be, or neither.
    formula : str or None
        How the query is found from the data, a step a line.
    latex : str or None
        The same lines for amsmath's math mode, if the formula comes from the graph.
    typed_lines : tuple of FormulaLine
        How the lines are typeset. This one is not in the JSON.
    steps : tuple of mappings
        The formula as data that `verify` can run.
    conditions, typed_conditions : tuple of str, and tuple of Condition
        What the formula needs of the law.
    exceptional : tuple of str
        The equations in the parameters at which a condition fails, such as "b = 0".
    counterexample : Counterexample or None
        Two laws that fit the same data and differ on the query.
    obstruction : Obstruction or None
        The part of the graph that keeps the query from being identified.
    entries : mapping of str to Verdict
        The strongest verdict shown, along the way, for each free table entry.
    combinations : tuple of str
        Functions of the parameters that the evidence determines, when it does not determine all.
    succeeds_at, fails_at : mapping of str to int, or None
        Numbers of levels of the open variables at which the query is at least locally identified,
        and at which it is not identified.
    mechanism : {"MCAR", "MAR", "MNAR"} or None
    complete_cases : bool or None
        Whether the units with the query's variables seen give its value; None if not shown.
    testable : tuple of str
        What the model implies that the data can test.
    functional_form : bool or None
        Whether the same graph without its families fails, if that was tested.
    at_values : AtValuesReport or None
        The rank and the standard errors at the model's values, if they were asked for.
    using : str or None
        The conditional that was the only evidence, if one was.
    set_aside : tuple of str
        The nodes that cannot bear on the verdict, and that the pair may leave out.
    certificate : Certificate or None
        What the checker needs besides the model, the steps and the pair.
    checked : tuple of Finding
        How the checker confirmed each claim before the result was shown.
    model : mapping
        The keys of the model's file.
    notes : tuple of str
    timed_out : bool
        Whether time ran out, so that more of it might give a stronger verdict.

    Examples
    --------
    >>> import symident
    >>> result = symident.Model("Y -> R_Y", {"Y": 2}).check()
    >>> result.verdict, result.obstruction.name
    ('not-identified', 'self-censoring')
    """

    @property
    def variables(self) -> tuple[str, ...]:
        """The model's variables, in the order of the keys that `evaluate` takes."""
        return from_document(self.model).variables

    @property
    def headline(self) -> str:
        """The verdict in words that can stand alone, after anything that must be read first."""
        return " ".join([*notes.opening(self.notes), str(headline(self, "a condition"))])

    def evaluate(self, table: Mapping[Any, Any]) -> dict[str, Fraction | str]:
        """Run the formula on a table of the observed law.

        Parameters
        ----------
        table : mapping or pandas.Series
            Counts or probabilities, keyed by tuples of the values of `variables`. None is missing.

        Returns
        -------
        dict
            Each cell of the query, as an exact fraction, or as text if it is irrational.
        """
        from symident.formula.tabulated import evaluate

        return evaluate(self, table)

    def prove(self, lemma_proofs: bool = False) -> "Proof":
        """Write the verdict's proof, as an author would put it in an appendix.

        Parameters
        ----------
        lemma_proofs : bool
            Whether to prove the lemmas too, and not only to state them.

        Raises
        ------
        SymidentError
            If the checker, which is run again, does not confirm what the proof would claim.
        """
        from symident.proofs.proof import prove

        return prove(self, lemma_proofs)

    def noting(self, note: str) -> Self:
        """Return the result with one more note.

        Parameters
        ----------
        note : str
        """
        return replace(self, notes=(*self.notes, note))

    def document(self, width: int = 80, everything: bool = False) -> Document:
        return evidence.describe(self, width, everything)

    def to_dict(self) -> dict[str, Json]:
        """Return the result's JSON as a dictionary, which `from_dict` reads."""
        stored: dict[str, Json] = json.loads(self.to_json())
        return stored

    def to_json(self) -> str:
        """Return one line of JSON, with the keys that docs/verdicts.md lists."""
        stored: dict[str, object] = {"format": FORMAT}
        for key, value in vars(self).items():
            stored[key] = value
            if key == "formula":
                stored["conditions"] = self.conditions
        del stored["typed_lines"]
        stored["obstruction"] = dict(self.obstruction) if self.obstruction else None
        return serialize.to_json(stored)

    @classmethod
    def from_dict(cls, document: Json) -> Self:
        """Read a saved result.

        Parameters
        ----------
        document : mapping
            The JSON of a result, in any format so far. Unknown keys are passed over.

        Raises
        ------
        InputError
            If it is no result, or a damaged one.
        """
        if not isinstance(document, Mapping) or "verdict" not in document:
            raise InputError("This is not a result. Save one with `symident check MODEL --json`.")
        if document.get("format") not in (1, FORMAT):
            raise InputError(
                f"The result has format {document.get('format')!r:.20}, and this version of "
                f"symident reads the numbers 1 and {FORMAT}. "
                "If it is from a later version, upgrade symident."
            )
        try:
            current = migration.to_current(document)
            result = serialize.from_builtins(current, cls)
            shown = serialize.from_builtins(current.get("conditions", ()), tuple[str, ...])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The result is damaged: {error!s:.200}") from None
        conditions = result.typed_conditions
        if len(shown) != len(conditions):  # One that a reader of the file does not see is unlisted.
            typed = {condition.text: condition for condition in conditions}
            conditions = tuple(typed.get(text, Condition(text)) for text in shown)
        worded = (each.in_own_words() for each in conditions)
        return replace(result, typed_conditions=tuple(worded))

    def _repr_html_(self) -> str:
        from symident.document import html
        from symident.report import model

        graph = [model.graph(from_document(self.model), self.obstruction)] if self.model else []
        return html.cell([*graph, *self.document(HTML_WIDTH)])


@dataclass(frozen=True)
class KnownSets(Described):
    """Every minimal set of quantities whose knowledge makes a query at least locally identified.

    Attributes
    ----------
    query, subject : str
        The query as typed, and in words.
    using : str
        The conditional that is the only evidence, or "" for the observed law.
    sets : tuple of pairs
        The names in each set, and the `Result` of checking the query when they are known. There
        is one empty set if nothing needs to be known, and none if no set is enough.
    combinations : tuple of str
        Functions of the parameters that are determined with nothing more known.
    notes : tuple of str
    complete : bool
        False if the sets could not be listed.
    """

    query: str
    subject: str
    using: str = ""
    sets: tuple[tuple[tuple[str, ...], Result], ...] = ()
    combinations: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    complete: bool = True

    def document(self, width: int = 80, everything: bool = False) -> Document:
        lead = notes.opening(self.sets[0][1].notes) if self.sets else []
        lead.append(known_sets.headline(self.sets, self.subject, self.using, self.complete))
        paragraphs = [*map(Paragraph, lead)]
        if self.combinations:
            determined = listing(self.combinations, 1_000 if everything else 12)
            sentence = f"With nothing more known, it determines {determined}."
            paragraphs.append(Paragraph(sentence, hang=2))
        return [
            Group(paragraphs),
            known_sets.table(self.sets, width),
            IfAbridged("--all or --json shows each set's formula."),
            *(Paragraph(f"Note: {note}") for note in self.notes),
        ]

    def to_json(self) -> str:
        """Return one line of JSON, in which each set has the main keys of its result."""
        sets = []
        for known, result in self.sets:
            stored = result.to_dict()
            sets.append({"known": known} | {key: stored[key] for key in _KEYS_OF_A_SET})
        return serialize.to_json(vars(self) | {"using": self.using or None, "sets": sets})


@dataclass(frozen=True)
class Verification(Described):
    """What rechecking some evidence showed. In a condition it is true only if it is valid.

    Attributes
    ----------
    valid : bool or None
        None if it could not be settled.
    message : str
        What the evidence proves, or what is wrong with it.
    cell : str or None
        The first cell or entry that is wrong, if there is one.
    findings : tuple of Finding
        For a saved result, how each of its claims was checked.
    """

    valid: bool | None
    message: str
    cell: str | None = None
    findings: tuple[Finding, ...] = ()

    def to_json(self) -> str:
        """Return the attributes as one line of JSON."""
        return serialize.to_json(self)

    def __bool__(self) -> bool:
        return self.valid is True

    def document(self, width: int = 80, everything: bool = False) -> Document:
        word = {True: "Valid", False: "Not valid", None: "Unsettled"}[self.valid]
        return [Paragraph(f"{word}: {self.message}"), findings.table(self.findings)]
