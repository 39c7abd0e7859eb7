"""The proofs in an appendix. They number their lemmas together, and state each once at the end."""

from dataclasses import dataclass, field

from symident.appendix.document import Section
from symident.document.blocks import Block, Paragraph
from symident.errors import UnsettledError
from symident.proofs import proof
from symident.results import Result, Verdict


@dataclass
class Prover:
    cited: list[str] = field(default_factory=list)

    def blocks(self, result: Result) -> list[Block]:
        """Return a proof without its picture and its pair of laws, which have tables."""
        if result.verdict == Verdict.UNDECIDED:
            return []
        try:
            written = proof.prove(result, cited=self.cited)
        except UnsettledError as error:
            return [Paragraph(f"Left out: the proof. {error}")]
        return [*written.model, *written.argument, Paragraph(written.checked)]

    def lemmas(self) -> list[Section]:
        return [Section("Lemmas", [], proof=proof.stated(self.cited))] if self.cited else []
