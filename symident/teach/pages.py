"""A worksheet in Markdown, and its answer template. `outline` serves every format."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from symident.document import escaping
from symident.teach import topics
from symident.teach.marking import PLACES
from symident.teach.problems import Block, Part, maths, subscripted
from symident.teach.worksheets import Worksheet

_CONVENTIONS = (
    "$R_Y$ is 1 when $Y$ is seen, and 0 when it is missing. A model holds every law that "
    "factorises along its graph, with all table entries strictly between 0 and 1. Levels count "
    "from 0."
)
_HINTS = {
    "number": "a number",
    "polynomial": "an expression, such as 2*K^2 + 1",
    "formula": "a formula, with terms such as P(Y=1 | X=0, R_Y=1)",
    "table": "a number after each =",
    "law": "an exact fraction after each =",
}


class Question(NamedTuple):
    heading: str
    blocks: Sequence[Block]
    """The statement and the parts; with solutions, each part's working too."""
    parts: Mapping[str, Part]


def preface(sheet: Worksheet) -> str:
    graphs = any(problem.topic != "car" for problem in sheet.problems)
    return (
        f"Each part is worth one mark. Give numbers exactly, or rounded to at least {PLACES} "
        f"decimal places. {_CONVENTIONS * graphs}"
    ).strip()


def outline(sheet: Worksheet, solutions: bool) -> Iterator[Question]:
    """Yield the questions. A topic's definitions come before its first question."""
    defined = set()
    for number, problem in enumerate(sheet.problems, 1):
        topic = topics.topic(problem.topic)
        blocks: list[Block] = [] if problem.topic in defined else [{"note": topic.RULES}]
        defined.add(problem.topic)
        blocks += problem.statement
        parts = dict(zip((f"{number}{c}" for c in ascii_lowercase), problem.parts, strict=False))
        for label, part in parts.items():
            blocks.append(f"**({label[-1]})** {part.prompt}")
            if solutions:
                blocks.append({"solution": [*_announced(part), *part.working]})
        yield Question(f"{number}. {topic.TITLE}", blocks, parts)


def template(sheet: Worksheet, solved: bool) -> str:
    head = (
        "# Write each answer after its label, and hand in this file as plain text.\n"
        "# Lines that begin with # are not marked. Leave the next two lines as they are.\n"
        f"student: {sheet.student}\nsheet: {sheet.code}"
    )
    questions = (f"# {q.heading}\n{slots(q.parts, solved)}" for q in outline(sheet, False))
    return "\n\n".join([head, *questions]) + "\n"


def slots(parts: Mapping[str, Part], solved: bool = False) -> str:
    """Return the lines on which these parts are answered."""
    lines = []
    for label, part in parts.items():
        lines.append(f"# {_hint(part)}")
        if "entries" in part.form:
            blank = (f"{entry} = " for entry in part.form["entries"])
            lines += [f"{label}:", *(part.answer.split("\n") if solved else blank)]
        else:
            lines.append(f"{label}: {part.answer * solved}")
    return "\n".join(lines)


def markdown(sheet: Worksheet, solutions: bool) -> str:
    questions = (markdown_question(question) for question in outline(sheet, solutions))
    return "\n\n".join([markdown_head(sheet, solutions), *questions]) + "\n"


def markdown_head(sheet: Worksheet, solutions: bool) -> str:
    return (
        f"# {escaping.markdown(sheet.title)}{': worked solutions' * solutions}\n\n"
        f"For {escaping.markdown(sheet.student)}. Sheet `{sheet.code}`.\n\n{preface(sheet)}"
    )


def markdown_question(question: Question) -> str:
    return "\n\n".join([f"## {question.heading}", *map(_markdown, question.blocks)])


def _hint(part: Part) -> str:
    if part.kind == "choice":
        return " / ".join(part.form["options"])
    if part.kind == "names":
        names = part.form["names"]
        return (
            "edges, such as X -> R_Y, or none" if "->" in names[0] else f"any of {', '.join(names)}"
        )
    return _HINTS[part.kind]


def _announced(part: Part) -> list[Block]:
    """Give a short answer before its working. A longer one is the working's last line."""
    if part.kind in ("table", "law", "formula"):
        return ["**Solution.**"]
    if part.kind == "choice" or part.answer == "none":
        return [f"**Answer: {part.answer}.**"]
    return [f"**Answer:** {maths(map(subscripted, part.answer.split(', ')))}."]


def _markdown(block: Block) -> str:
    if isinstance(block, str):
        return block
    if "note" in block:
        return f"> {block['note']}"
    if "solution" in block:
        return "\n\n".join(map(_markdown, block["solution"]))
    if "bullets" in block:
        return "\n".join(f"- {item}" for item in block["bullets"])
    if "display" in block:
        body = " \\\\\n".join(block["display"])
        body = f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}" if "&" in body else body
        return f"$$\n{body}\n$$"
    if "table" in block:
        rows = block["table"]
        heading = [" ".join(cells).strip() for cells in zip(*rows[: block["heading"]], strict=True)]
        lines = [heading, ["---"] * len(heading), *rows[block["heading"] :]]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    graph = block["graph"]
    nodes = (f"  {n}[{n}]" if n.startswith("R_") else f"  {n}(({n}))" for n, _ in graph["levels"])
    edges = (f"  {a} --> {b}" for a, b in graph["edges"])
    latent = ["  style U fill:none,stroke-dasharray:4 3"] * ("U" in dict(graph["levels"]))
    return "\n".join(["```mermaid", "flowchart LR", *nodes, *edges, *latent, "```"])
