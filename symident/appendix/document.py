"""An appendix: sections of tables and figures, and the files that hold it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from symident import budget, outputs
from symident.appendix import plotting, rendering, typesetting
from symident.appendix.exhibits import Exhibit, Figure
from symident.document import escaping
from symident.errors import InputError, MissingExtraError, did_you_mean
from symident.report import figures

FORMAT = 1


@dataclass(frozen=True)
class Section:
    title: str
    exhibits: Sequence[Exhibit]
    notes: Sequence[str] = ()
    """What the section is about, and what had to be left out of it."""


@dataclass(frozen=True)
class Appendix:
    """Recomputed tables and figures. `appendix[name]` is one of them."""

    title: str
    sections: Sequence[Section]
    stem: str = "appendix"
    """The name of its three main files."""

    @property
    def exhibits(self) -> dict[str, Exhibit]:
        return {e.name: e for section in self.sections for e in section.exhibits}

    @property
    def figures(self) -> list[Figure]:
        return [exhibit for exhibit in self.exhibits.values() if isinstance(exhibit, Figure)]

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
        """Return a whole document. With `pictures`, it shows the files that `write` makes."""
        blocks = []
        for section in self.sections:
            blocks += [rf"\section*{{{typesetting.text(section.title)}}}"]
            blocks += [rf"{typesetting.text(note)}\par\nopagebreak" for note in section.notes]
            blocks += [typesetting.latex(e, _picture(e, "pdf", pictures)) for e in section.exhibits]
        return typesetting.standalone(self.title, "\n\n".join(blocks))

    def to_markdown(self, pictures: bool = False) -> str:
        blocks = [f"# {escaping.markdown(self.title)}"]
        for section in self.sections:
            blocks += [f"## {escaping.markdown(section.title)}"]
            blocks += map(escaping.markdown, section.notes)
            blocks += [
                rendering.markdown(e, _picture(e, "png", pictures)) for e in section.exhibits
            ]
        return "\n\n".join(block.rstrip() for block in blocks) + "\n"

    def to_json(self) -> str:
        sections = [
            {"title": s.title, "notes": s.notes, "exhibits": [*map(rendering.document, s.exhibits)]}
            for s in self.sections
        ]
        document = {"format": FORMAT, "title": self.title, "sections": sections}
        return json.dumps(document, allow_nan=False)

    def write(self, out: outputs.Target, force: bool = False) -> list[Path]:
        """Write the three documents, each exhibit's LaTeX, and the figures if they can be drawn."""
        folder, pictures = Path(out), not self.why_not_drawn()
        texts = (self.to_latex(pictures), self.to_markdown(pictures), self.to_json() + "\n")
        files: dict[Path, str | bytes] = dict(zip(main_files(out, self.stem), texts, strict=True))
        for name, exhibit in self.exhibits.items():
            fragment = typesetting.latex(exhibit, _picture(exhibit, "pdf", pictures))
            files[folder / "tables" / f"{name}.tex"] = f"% Needs {typesetting.PACKAGES}\n{fragment}"
        for figure in budget.track("Drawing", self.figures if pictures else []):
            for kind, content in plotting.pictures(figure).items():
                files[folder / _picture(figure, kind, True)] = content
        outputs.write(files, force)
        return list(files)

    def __str__(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        return f"<symident.appendix.Appendix {self.title!r}: {len(self.exhibits)} exhibits>"

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


def main_files(out: outputs.Target, stem: str) -> list[Path]:
    if Path(out).is_file():
        raise InputError(f"{out} is a file. Give the name of a folder.")
    return [Path(out) / f"{stem}.{ending}" for ending in ("tex", "md", "json")]


def _picture(exhibit: Exhibit, kind: str, drawn: bool) -> str:
    return f"figures/{exhibit.name}.{kind}" if drawn else ""
