"""An appendix: sections of tables and figures, and the files that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from symident import budget, outputs
from symident.appendix.exhibits import Exhibit, Plot, draw
from symident.document import latex, markdown
from symident.document.blocks import Block, Group, Heading, Paragraph
from symident.errors import InputError, MissingExtraError, did_you_mean
from symident.report import figures
from symident.serialize import to_json

FORMAT = 1


@dataclass(frozen=True)
class Section:
    """A part of an appendix.

    Attributes
    ----------
    title : str
    exhibits : sequence of ValueTable or Plot
    notes : sequence of str
        What the section is about, and what had to be left out of it.
    proof : sequence of blocks
        What follows the exhibits: a verdict's proof, or the lemmas that the proofs cite.
    """

    title: str
    exhibits: Sequence[Exhibit]
    notes: Sequence[str] = ()
    proof: Sequence[Block] = ()


@dataclass(frozen=True)
class Appendix:
    """Recomputed tables and figures. `appendix[name]` is one of them.

    Attributes
    ----------
    title : str
    sections : sequence of Section
    stem : str
        The name of its three main files.
    """

    title: str
    sections: Sequence[Section]
    stem: str = "appendix"

    @property
    def exhibits(self) -> dict[str, Exhibit]:
        """Every table and figure, by name."""
        return {e.name: e for section in self.sections for e in section.exhibits}

    @property
    def figures(self) -> list[Plot]:
        """The exhibits that are figures."""
        return [exhibit for exhibit in self.exhibits.values() if isinstance(exhibit, Plot)]

    def why_not_drawn(self) -> str:
        """Name the extra that the figures need, if there are any and it is missing."""
        try:
            if self.figures:
                figures.library()
        except MissingExtraError as error:
            return str(error)
        return ""

    def __getitem__(self, name: str) -> Exhibit:
        if name not in self.exhibits:
            raise InputError(f"There is no table {name}.{did_you_mean(name, self.exhibits)}")
        return self.exhibits[name]

    def to_latex(self, pictures: bool = False) -> str:
        """Write a whole LaTeX file.

        Parameters
        ----------
        pictures : bool
            Whether it shows the images that `write` makes.
        """
        document: list[Block] = []
        for section in self.sections:
            document += _exhibited(section, "pdf" if pictures else None)
            document.append(Group(section.proof, "argument" if section.proof else ""))
        return latex.page(self.title, document)

    def to_markdown(self, pictures: bool = False) -> str:
        """Write Markdown, in which a table's formula is code that can be pasted into a query.

        Parameters
        ----------
        pictures : bool
            Whether it shows the images that `write` makes.
        """
        parts = [markdown.write([Heading(self.title, 1)])]
        for section in self.sections:
            tables = _exhibited(section, "png" if pictures else None)
            parts += [markdown.write(tables, typeset=False), markdown.write(section.proof)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_json(self) -> str:
        """Return one line of JSON, with the keys that docs/appendix.md lists."""
        sections = [
            {
                "title": s.title,
                "notes": s.notes,
                "exhibits": [e.to_dict() for e in s.exhibits],
                "proof": markdown.write(s.proof),
            }
            for s in self.sections
        ]
        return to_json({"format": FORMAT, "title": self.title, "sections": sections})

    def write(self, out: outputs.Target, force: bool = False) -> list[Path]:
        """Write the three documents, each exhibit's LaTeX, and the figures if they can be drawn.

        Parameters
        ----------
        out : str or path
            The folder.
        force : bool
            Whether files that exist may be replaced. If not, and one exists, none is written.

        Returns
        -------
        list of Path
            The files, starting with the LaTeX, the Markdown and the JSON.
        """
        folder, pictures = Path(out), not self.why_not_drawn()
        texts = (self.to_latex(pictures), self.to_markdown(pictures), self.to_json() + "\n")
        files: dict[Path, str | bytes] = dict(zip(main_files(out, self.stem), texts, strict=True))
        for name, exhibit in self.exhibits.items():
            block = exhibit.block("pdf" if pictures else None)
            files[folder / "tables" / f"{name}.tex"] = latex.page("", [block], "fragment.tex")
        for figure in budget.track("Drawing", self.figures if pictures else []):
            drawn = draw(figure)
            for ending in ("pdf", "png"):
                files[folder / figure.file(ending)] = figures.to_bytes(drawn, ending)
        outputs.write(files, force)
        return list(files)

    def __repr__(self) -> str:
        return f"<symident.appendix.Appendix {self.title!r}: {len(self.exhibits)} exhibits>"

    __str__ = _repr_markdown_ = to_markdown


def _exhibited(section: Section, image_ending: str | None) -> list[Block]:
    """A section's notes stay on the page of its first exhibit."""
    exhibits = [exhibit.block(image_ending) for exhibit in section.exhibits]
    opening = Group([*map(Paragraph, section.notes), *exhibits[:1]])
    return [Heading(section.title), opening, *exhibits[1:]]


def main_files(out: outputs.Target, stem: str) -> list[Path]:
    if Path(out).is_file():
        raise InputError(f"{out} is a file. Give the name of a folder.")
    return [Path(out) / f"{stem}.{ending}" for ending in ("tex", "md", "json")]
