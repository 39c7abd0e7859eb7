"""A whole proof: the model, the assumptions, a proposition, its steps and the lemmas cited."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from symident import outputs
from symident.checker.claims import Claims
from symident.document import latex, markdown
from symident.document.blocks import Block, Display, Document, Heading, Math, Paragraph, Text
from symident.document.described import Described
from symident.errors import InputError
from symident.model.document import from_document
from symident.model.question import Question
from symident.model.spec import Spec
from symident.proofs import checking, lemmas, proposition, setting
from symident.proofs.arguments import tell
from symident.proofs.draft import Draft, labelled
from symident.proofs.notation import in_prose
from symident.records import ResultRecord
from symident.report import evidence, notes
from symident.verdicts import Verdict

FORMATS = {".tex": "latex", ".md": "markdown", ".html": "html", ".htm": "html", ".txt": "text"}
_END = Math("Q.E.D.", r"\quad\square")


@dataclass(frozen=True, repr=False)
class Proof(Described):
    """A verdict's proof, as an author would put it in an appendix.

    `print(proof)` gives the command's text. The parts are blocks of `symident.document`.

    Attributes
    ----------
    title : str
    verdict : Verdict
        What is proved. For `undecided`, the proof says what was and was not shown.
    picture, model : sequence of blocks
        The graph; and the nodes' values, with what is seen.
    argument : sequence of blocks
        The assumptions, the proposition and the steps.
    example : sequence of blocks
        Two laws that fit the same data, if the result has them and no step gives them.
    lemmas : sequence of blocks
        The lemmas that the steps cite.
    checked : str
        How the verdict was checked.

    Examples
    --------
    >>> import symident
    >>> proof = symident.Model("Z -> {Y R_Y}").prove("P(Y | Z)")
    >>> "Under Assumptions 1 and 2, the observed law determines" in str(proof)
    True
    """

    title: str
    verdict: Verdict
    picture: Sequence[Block]
    model: Sequence[Block]
    argument: Sequence[Block]
    example: Sequence[Block]
    lemmas: Sequence[Block]
    checked: str

    def document(self, width: int = 80, everything: bool = False) -> Document:
        cited = [Heading("Lemmas", 3), *self.lemmas] if self.lemmas else []
        body = [*self.model, *self.argument, *self.example]
        return [*self.picture, *body, Paragraph(self.checked), *cited]

    def to_text(self, width: int = 80, everything: bool = True) -> str:
        """Return what the command prints.

        Parameters
        ----------
        width : int
            The number of characters at which lines are wrapped.
        everything : bool
            Whether to give long numbers and tables whole.
        """
        return super().to_text(width, everything)

    def to_latex(self) -> str:
        """Return a whole file for pdflatex."""
        return latex.page(self.title, self.document(), "proof.tex")

    def to_markdown(self) -> str:
        """Return Markdown, with its mathematics between dollars."""
        return markdown.write([Heading(self.title, 1), *self.document()]) + "\n"

    def to_html(self) -> str:
        """Return a page that has no script, and fetches nothing."""
        from symident.document import html

        return html.page(self.title, self.document())

    def save(self, path: outputs.Target, force: bool = False) -> None:
        """Write the proof in the format that a file's ending names.

        Parameters
        ----------
        path : path
            It ends in .tex, .md, .html or .txt.
        force : bool
            Whether to replace the file if it exists.
        """
        outputs.write({Path(path): written(self, format_of(path))}, force)

    def __repr__(self) -> str:
        return f"<symident Proof {self.title!r}: {self.verdict}>"


def format_of(path: outputs.Target) -> str:
    if (ending := Path(path).suffix.lower()) not in FORMATS:
        raise InputError(
            f"A proof's file must end in .tex, .md, .html or .txt, and {path} does not."
        )
    return FORMATS[ending]


def written(proof: Proof, format: str, width: int = 80) -> str:
    writers = {"latex": proof.to_latex, "markdown": proof.to_markdown, "html": proof.to_html}
    return writers[format]() if format in writers else proof.to_text(width) + "\n"


def prove(
    result: ResultRecord, lemma_proofs: bool = False, cited: list[str] | None = None
) -> Proof:
    """Write a result's proof.

    Proofs that share a list `cited` number their lemmas together, and leave them for the caller
    to state.
    """
    spec = from_document(result.model)
    question = Question.read(spec, result.query, result.using or "")
    draft = Draft(question, result, lemmas=[] if cited is None else cited)
    claims = Claims(question, result)
    checked, argument = checking.confirm(claims), claims.certificate.argument
    if result.verdict == Verdict.UNDECIDED or argument is None:
        body = proposition.undecided(draft)
    else:
        tell(draft, argument)
        if draft.implied:  # The assumptions that remain may have new numbers.
            draft = Draft(question, result, lemmas=draft.lemmas, implied=draft.implied)
            tell(draft, argument)
        if not draft.everywhere:
            draft.everywhere = checking.fails_only_by_conditions(question, argument, result)
        body = [proposition.statement(draft), *_steps(draft)]
    return Proof(
        spec.title or f"Identification of {result.subject or result.query}",
        result.verdict,
        setting.picture(spec),
        [notes.paragraphs(notes.opening(result.notes)), setting.model(question)],
        [*setting.assumptions(draft), *body],
        _pair(draft),
        stated(draft.lemmas, lemma_proofs) if cited is None else [],
        checked,
    )


def _steps(draft: Draft) -> list[Block]:
    if len(draft.steps) == 1:
        return [labelled("Proof.", _closed(draft.steps[0][1]))]
    blocks: list[Block] = []
    for number, (title, text) in enumerate(draft.steps, 1):
        opening = "Proof. " if number == 1 else ""
        body = _closed(text) if number == len(draft.steps) else text
        blocks.append(labelled((f"{opening}Step {number}: ", title, "."), body))
    return blocks


def _closed(blocks: list[Block]) -> list[Block]:
    """End a proof, on its last line where that can be done."""
    if blocks and isinstance(blocks[-1], Paragraph):
        return [*blocks[:-1], Paragraph((blocks[-1].text, " ", _END))]
    if blocks and isinstance(display := blocks[-1], Display) and display.lines:
        *lines, last = display.lines
        if isinstance(last, Math) and last.latex:
            last = Math(f"{last.text} {_END.text}", last.latex + _END.latex)
            return [*blocks[:-1], Display([*lines, last])]
    return [*blocks, Paragraph(_END)]


def _pair(draft: Draft) -> list[Block]:
    result = draft.result
    if result.counterexample is None or draft.shows_pair:
        return []
    opening: Text = "The laws below differ on ", proposition.subject(draft), "."
    if special := result.counterexample.model:
        opening = opening, _special_case(draft, from_document(special))
    if result.verdict == Verdict.NOT_IDENTIFIED:
        opening = opening, " The proof does not rest on them."
    tables = evidence.pair_tables(result.counterexample, result.using, everything=True)
    return [labelled("Example.", [Paragraph(opening)]), *tables]


def _special_case(draft: Draft, special: Spec) -> Text:
    spec, notation = draft.question.spec, draft.notation
    counts: dict[int, list[str]] = {}
    for name in spec.undeclared:
        if name in special.nodes and special.nodes[name].levels:
            counts.setdefault(special.level_count(name), []).append(name)
    clauses: list[Text] = [(f"{k} levels for ", notation.listing(v)) for k, v in counts.items()]
    sentences: list[Text] = [(" They have ", in_prose(clauses), ".")] if clauses else []
    if absent := [name for name in spec.nodes if name not in special.nodes]:
        sentences.append((" They leave out ", notation.listing(absent), "."))
    return tuple(sentences)


def stated(cited: list[str], with_proofs: bool = False) -> list[Block]:
    """State some lemmas in order. Any other that they name is added to the list, and stated too."""

    def cite(page: str) -> str:
        if page not in cited:
            cited.append(page)
        return f"Lemma {cited.index(page) + 1}"

    blocks: list[Block] = []
    for page in cited:
        lemma = lemmas.read(page)
        label: Text = f"{cite(page)} (", lemmas.inline(lemma.title, cite), ")."
        blocks.append(labelled(label, lemmas.as_blocks(lemma.statement, cite)))
        if with_proofs:
            blocks.append(labelled("Proof.", _closed(lemmas.as_blocks(lemma.proof, cite))))
    return blocks
