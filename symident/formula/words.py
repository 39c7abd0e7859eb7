"""A formula's lines and conditions in the reader's notation, as text or as LaTeX."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from symident.certificates import terms
from symident.certificates.steps import Algebraic, ShadowedOdds, Step, System
from symident.certificates.terms import Line
from symident.conditions import Condition, Kind
from symident.formula.derivation import Derivation
from symident.formula.lines import Lines
from symident.model.expressions import Expr, Names, Sum, Term, interpret
from symident.model.names import latex_name, latex_text, listing, quoted, unspaced
from symident.model.queries import Query
from symident.records import FormulaLine


class Written(NamedTuple):
    """A part of a line. Its shape says where it needs brackets: a product holds only terms."""

    text: str
    shape: Literal["term", "product", "nested"]


class Writer:
    """Writes text. A variable summed inside a formula that also holds it outside gets a prime."""

    SUM, INTEGRAL, DO, ODDS_RATIO, BAR = "sum", "int", "do", "OR", "|"

    def __init__(self, derivation: Derivation) -> None:
        self.derivation = derivation
        self.spec = derivation.spec
        self._lines = Lines(derivation)

    def text(self, steps: Sequence[Step], asked: Query) -> tuple[str, tuple[Condition, ...]]:
        """Return a query's formula and its conditions."""
        return self.join(self.all_lines(steps, asked)), self.all_conditions(steps)

    def all_lines(self, steps: Sequence[Step], asked: Query) -> list[str]:
        lines, query = [line for step in steps for line in self.lines(step)], asked.text
        if asked.constant is not None:
            lines.append(self.words(f"{query} equals {asked.constant}, whatever the data"))
        elif not lines:
            lines.append(self.words(f"{query} is read from the data"))
        elif not asked.keyword and not self._starts(steps[-1], query):
            lines.append(self.words(f"{query} follows from the above"))
        return lines

    def all_conditions(self, steps: Sequence[Step]) -> tuple[Condition, ...]:
        return tuple(dict.fromkeys(c for step in steps for c in self.conditions(step)))

    def lines(self, step: Step) -> Names:
        return tuple(map(self.line, self._lines.of(step)))

    def conditions(self, step: Step) -> tuple[Condition, ...]:
        if isinstance(step, Algebraic):
            return step.conditions
        if isinstance(step, ShadowedOdds):
            return tuple(self._complete(step, *each) for each in step.shadows)
        if not isinstance(step, System) or not self.derivation.hidden(step):
            return ()
        if step.discharged:
            return step.discharged
        kind = Kind.COMPLETE if step.assumed else Kind.RANK
        hidden = self.derivation.hidden(step)
        return (Condition(self._solvable(step), kind, hidden=hidden, shadows=step.shadows),)

    def _complete(self, step: ShadowedOdds, indicator: str, shadows: Names) -> Condition:
        spec = self.spec
        hidden = tuple(name for name in step.nodes if spec.indicator_of.get(name) == indicator)
        seen = spec.indicator_levels(name for name in step.nodes if name in spec.indicators)
        strata = [name for name in step.nodes if name not in (*hidden, *shadows, *seen)]
        table = self.tree(Term(step.nodes, (), (*seen.items(),)), {}, hidden)
        text = (
            f"{f'for each {self.names(strata)}, ' if strata else ''}{table} is complete in "
            f"{self.names(shadows)}: only the zero function of {self.names(hidden)} sums to zero "
            "against it"
        )
        return Condition(text, Kind.COMPLETE, hidden=hidden, shadows=shadows)

    def _solvable(self, step: System) -> str:
        """Say what it takes for a system to have one solution."""
        hidden, strata = self.derivation.hidden(step), self.derivation.strata(step)
        table = self.tree(self._lines.coefficients(step), {}, hidden)
        each = f"for each {self.names(strata)}, " if strata else ""
        proxied = self.spec.proxied
        proxies = [quoted(proxied[name]) for name in step.shadows if name in proxied]
        legend = "".join(
            f', where {name}* is {name} with "missing" as a further level' for name in proxies
        )
        rows = math.prod(map(self.spec.level_count, hidden))  # An open state space gives 0.
        columns = math.prod(map(self.spec.level_count, step.shadows))
        if rows and columns:
            return f"{each}the {rows}x{columns} table {table} has rank {rows}{legend}"
        meaning = (
            f"it has rank {rows}"
            if rows
            else f"only the zero function of {self.names(hidden)} sums to zero against it"
        )
        return f"{each}{table} is complete in {self.names(step.shadows)}: {meaning}{legend}"

    def line(self, line: Line) -> str:
        if line.kind == "text":
            return self.sentence(line)
        outside = dict.fromkeys(line.left.nodes if line.kind != "solves" else (), 0)
        left, right = self.tree(line.left, {}), self.tree(line.right, outside)
        if line.kind == "odds":
            return f"{left} = 1 / (1 + {right})"
        if line.kind == "known":
            return left + self.words(line.text or " is known")
        if line.kind == "read":
            return left + self.words(" is read from the data")
        if line.kind == "solves":
            each = self.words(" for each ") + self.names(line.each) if line.each else ""
            return f"{left}{self.words(' solves ')}{self.tree(line.side, {})} = {right}{each}"
        if line.kind == "scaled":
            scaled = self.words(", scaled to sum to 1 over ") + self.names(line.left.targets)
            return f"{left} = {right}{scaled}"
        if line.left.treatments:
            direct, indirect = line.left.treatments
            meaning = f", the law under treatment {direct} with the mediator as under {indirect}"
            return f"{left} = {self.tree(line.right, {})}{self.words(meaning)}"
        spare = self.spec.ordered(n for n in terms.free(line.right) - set(line.left.nodes))
        return f"{left} = {right}" + (
            self.words(", at any value of ") + self.names(spare) if spare else ""
        )

    def tree(self, tree: Expr, primes: Mapping[str, int], leading: Names = ()) -> str:
        def leaf(part: Expr) -> Written:
            if isinstance(part, Term):
                return Written(self._term(part, primes, leading), "term")
            assert isinstance(part, Sum)
            inner = {**primes, **{name: primes.get(name, -1) + 1 for name in part.over}}
            sign = self.INTEGRAL if any(map(self.spec.is_continuous, part.over)) else self.SUM
            names = self.group(part.over, ["'" * inner[name] for name in part.over])
            return Written(f"{sign}_{{{names}}} {self.tree(part.body, inner, leading)}", "nested")

        return interpret(tree, leaf, self._apply).text

    def _apply(self, op: str, parts: list[Written]) -> Written:
        if op == "/":
            return Written(self.ratio(*parts), "nested")
        if op == "+":
            return Written(" + ".join(part.text for part in parts), "nested")
        texts = [part.text if part.shape == "term" else f"[{part.text}]" for part in parts[:-1]]
        texts.append(parts[-1].text if parts else "1")
        is_flat = all(part.shape == "term" for part in parts)
        return Written(" ".join(texts), "product" if is_flat else "nested")

    def ratio(self, top: Written, bottom: Written) -> str:
        if "nested" in (top.shape, bottom.shape):
            return f"[{top.text}] / [{bottom.text}]"
        below = f"({bottom.text})" if bottom.shape == "product" else bottom.text
        return f"{top.text} / {below}"

    def name(self, name: str) -> str:
        variable = self.spec.proxied.get(name)
        return f"{quoted(variable)}*" if variable else quoted(name)

    def names(self, names: Iterable[str]) -> str:
        ordered = sorted(names, key=self.spec.position.__getitem__)
        return listing(map(self.name, ordered), most=len(ordered))

    def group(self, names: Names, marks: Sequence[str]) -> str:
        """Write nodes with commas between them, each with its level or its primes."""
        return ", ".join(self.name(name) + mark for name, mark in zip(names, marks, strict=True))

    def words(self, text: str) -> str:
        return text

    def sentence(self, line: Line) -> str:
        return line.text

    def join(self, lines: list[str]) -> str:
        return "\n".join(lines)

    def symbol(self, symbol: str) -> str:
        return symbol

    def _term(self, term: Term, primes: Mapping[str, int], leading: Names) -> str:
        pins = dict(term.pins)

        def group(names: Names) -> str:
            ordered = sorted(names, key=lambda name: name not in leading) if leading else names
            marks = [self._at(n, pins[n]) if n in pins else "'" * primes.get(n, 0) for n in ordered]
            return self.group(tuple(ordered), marks)

        targets, do, given = map(group, (term.targets, term.do, term.given))
        if term.symbol not in ("P", "OR"):
            return self.symbol(terms.symbol(term)) + (f"({given})" if given else "")
        if not targets and term.symbol == "P":
            return "1"
        head = "P" if term.symbol == "P" else self.ODDS_RATIO
        rest = ", ".join(filter(None, [f"{self.DO}({do})" if do else "", given]))
        return f"{head}({targets} {self.BAR} {rest})" if rest else f"{head}({targets})"

    def _at(self, name: str, level: int) -> str:
        """A sample picks its units by the label of a level."""
        labels = self.spec.nodes[name].levels if self.spec.samples else ()
        label = labels[level] if labels else str(level)
        return f"={label if label.isdigit() else self.words(quoted(label))}"

    def _starts(self, step: Step, query: str) -> bool:
        last = "".join(Writer(self.derivation).lines(step)[-1:])
        return unspaced(last).startswith(unspaced(query))


class LatexWriter(Writer):
    """Writes the same lines for amsmath's math mode."""

    SUM, INTEGRAL, DO, ODDS_RATIO, BAR = r"\sum", r"\int", r"\mathrm{do}", r"\mathrm{OR}", r"\mid"

    def symbol(self, symbol: str) -> str:
        return latex_name(symbol)

    def paired(self, lines: Sequence[str], rows: Sequence[str]) -> tuple[FormulaLine, ...]:
        """Give each line of text its row of LaTeX, unless that row is words alone."""
        pairs = zip(lines, rows, strict=True)
        return tuple(FormulaLine(line, latex=row) for line, row in pairs if row != self.words(line))

    def ratio(self, top: Written, bottom: Written) -> str:
        return rf"\frac{{{top.text}}}{{{bottom.text}}}"

    def name(self, name: str) -> str:
        variable = self.spec.proxied.get(name)
        return f"{{{latex_name(variable)}}}^*" if variable else latex_name(name)

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))

    def words(self, text: str) -> str:
        return rf"\text{{{latex_text(text)}}}"

    def sentence(self, line: Line) -> str:
        return line.latex or self.words(line.text)

    def join(self, lines: list[str]) -> str:
        body = " \\\\\n".join(f"& {line}" for line in lines)
        return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"
