"""A formula's lines and conditions in the reader's notation, as text or as LaTeX."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from symident.conditions import Condition, Kind
from symident.formula import terms
from symident.formula.derivation import Derivation
from symident.formula.lines import Lines
from symident.formula.steps import Algebraic, Block, Step, System
from symident.formula.terms import Line, Names, Over, Term, Times, Total, Tree
from symident.model.names import latex_name, latex_text, listing, quoted


class Writer:
    """Writes text. A variable summed inside a formula that also holds it outside gets a prime."""

    def __init__(self, derivation: Derivation) -> None:
        self.derivation = derivation
        self.spec = derivation.spec
        self._lines = Lines(derivation)

    def text(
        self, steps: Sequence[Step], query: str, constant: Fraction | None = None
    ) -> tuple[str, tuple[Condition, ...]]:
        """Return a query's formula and its conditions. `constant` is its value at every law."""
        lines = [line for step in steps for line in self.lines(step)]
        whole = query.lower() in ("target", "full", "parameters")
        if constant is not None:
            lines.append(self.words(f"{query} equals {constant}, whatever the data"))
        elif not lines:
            lines.append(self.words(f"{query} is read from the data"))
        elif not whole and not self._starts(steps[-1], query):
            lines.append(self.words(f"{query} follows from the above"))
        return self.join(lines), tuple(
            dict.fromkeys(c for step in steps for c in self.conditions(step))
        )

    def lines(self, step: Step) -> Names:
        return tuple(map(self.line, self._lines.of(step)))

    def conditions(self, step: Step) -> tuple[Condition, ...]:
        if isinstance(step, Algebraic):
            return step.conditions
        if not isinstance(step, System) or not self.derivation.hidden(step):
            return ()
        if not isinstance(step, Block) and step.discharged:
            return step.discharged
        kind = Kind.COMPLETE if step.assumed else Kind.RANK
        hidden = self.derivation.hidden(step)
        return (Condition(self._solvable(step), kind, hidden=hidden, shadows=step.shadows),)

    def _solvable(self, step: System) -> str:
        """Say what it takes for a system to have one solution."""
        hidden, strata = self.derivation.hidden(step), self.derivation.strata(step)
        table = self.tree(self._lines.coefficients(step), {}, hidden)
        each = f"for each {self.names(strata)}, " if strata else ""
        proxies = [quoted(name[:-1]) for name in step.shadows if name.endswith("*")]
        legend = "".join(
            f', where {name}* is {name} with "missing" as a further level' for name in proxies
        )
        rows, columns = self._count(hidden), self._count(step.shadows)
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
            return self.words(line.text)
        outside = dict.fromkeys(line.left.nodes if line.kind != "solves" else (), 0)
        left, right = self.tree(line.left, {}), self.tree(line.right, outside)
        if line.kind == "odds":
            return f"{left} = 1 / (1 + {right})"
        if line.kind == "known" and line.text:
            return left + self.words(line.text)
        if line.kind in ("read", "known"):
            return left + self.words(
                " is known" if line.kind == "known" else " is read from the data"
            )
        if line.kind == "solves":
            each = self.words(" for each ") + self.names(line.each) if line.each else ""
            return f"{left}{self.words(' solves ')}{self.tree(line.side, {})} = {right}{each}"
        if line.kind == "scaled":
            scaled = self.words(", scaled to sum to 1 over ") + self.names(line.left.targets)
            return f"{left} = {right}{scaled}"
        if line.left.symbol.startswith("Q"):
            direct, indirect = line.left.symbol[1], line.left.symbol[2]
            meaning = f", the law under treatment {direct} with the mediator as under {indirect}"
            return f"{left} = {self.tree(line.right, {})}{self.words(meaning)}"
        spare = self.spec.ordered(n for n in terms.free(line.right) - set(line.left.nodes))
        return f"{left} = {right}" + (
            self.words(", at any value of ") + self.names(spare) if spare else ""
        )

    def tree(self, tree: Tree, primes: Mapping[str, int], leading: Names = ()) -> str:
        if isinstance(tree, Term):
            return self._term(tree, primes, leading)
        if isinstance(tree, Total):
            inner = {**primes, **{name: primes.get(name, -1) + 1 for name in tree.over}}
            finite = all(not self.spec.is_continuous(name) for name in tree.over)
            names = ", ".join(self.name(name) + "'" * inner[name] for name in tree.over)
            return f"{self.sum_sign(finite)}_{{{names}}} {self.tree(tree.body, inner, leading)}"
        parts = [self.tree(child, primes, leading) for child in terms.children(tree)]
        if isinstance(tree, Over):
            return self.ratio(tree, *parts)
        last = len(parts) - 1
        kinds = zip(parts, tree.factors, strict=True)
        return (
            " ".join(
                p if isinstance(f, Term) or k == last else f"[{p}]"
                for k, (p, f) in enumerate(kinds)
            )
            or "1"
        )

    def ratio(self, tree: Over, top: str, bottom: str) -> str:
        nested = isinstance(tree.top, Total | Over) or isinstance(tree.bottom, Total | Over)
        if nested or not all(
            isinstance(f, Term) for side in (tree.top, tree.bottom) for f in terms.children(side)
        ):
            return f"[{top}] / [{bottom}]"
        return f"{top} / ({bottom})" if isinstance(tree.bottom, Times) else f"{top} / {bottom}"

    def name(self, name: str) -> str:
        return quoted(name.removesuffix("*")) + "*" * name.endswith("*")

    def names(self, names: Iterable[str]) -> str:
        ordered = sorted(names, key=lambda name: self.spec.position[name.removesuffix("*")])
        return listing(map(self.name, ordered), most=len(ordered))

    def words(self, text: str) -> str:
        return text

    def join(self, lines: list[str]) -> str:
        return "\n".join(lines)

    def sum_sign(self, finite: bool) -> str:
        return "sum" if finite else "int"

    def function(self, symbol: str, targets: str, do: str, given: str) -> str:
        conditions = ", ".join(filter(None, [do and f"do({do})", given]))
        if symbol not in ("P", "OR"):
            return f"{symbol}({given})" if given else symbol
        return f"{symbol}({targets} | {conditions})" if conditions else f"{symbol}({targets})"

    def _term(self, term: Term, primes: Mapping[str, int], leading: Names) -> str:
        pins = dict(term.pins)

        def group(names: Names) -> str:
            ordered = sorted(names, key=lambda name: name not in leading) if leading else names
            return ", ".join(
                self.name(n) + (f"={pins[n]}" if n in pins else "'" * primes.get(n, 0))
                for n in ordered
            )

        if not term.targets and term.symbol == "P":
            return "1"
        return self.function(term.symbol, group(term.targets), group(term.do), group(term.given))

    def _starts(self, step: Step, query: str) -> bool:
        last = "".join(Writer(self.derivation).lines(step)[-1:])
        return "".join(last.split()).startswith("".join(query.split()))

    def _count(self, names: Names) -> int:
        """Return the number of joint levels, or 0 if some node has no finite list of them."""
        sizes = (len(self.spec.nodes[n.removesuffix("*")].levels) for n in names)
        return math.prod(
            size and size + name.endswith("*") for size, name in zip(sizes, names, strict=True)
        )


class LatexWriter(Writer):
    """Writes the same lines for amsmath's math mode."""

    def ratio(self, tree: Over, top: str, bottom: str) -> str:
        return rf"\frac{{{top}}}{{{bottom}}}"

    def name(self, name: str) -> str:
        return f"{{{latex_name(name[:-1])}}}^*" if name.endswith("*") else latex_name(name)

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))

    def words(self, text: str) -> str:
        return rf"\text{{{latex_text(text)}}}"

    def join(self, lines: list[str]) -> str:
        return (
            "\\begin{aligned}\n"
            + " \\\\\n".join(f"& {line}" for line in lines)
            + "\n\\end{aligned}"
        )

    def sum_sign(self, finite: bool) -> str:
        return r"\sum" if finite else r"\int"

    def function(self, symbol: str, targets: str, do: str, given: str) -> str:
        conditions = ", ".join(filter(None, [do and rf"\mathrm{{do}}({do})", given]))
        if symbol not in ("P", "OR"):
            return latex_name(symbol) + f"({given})" * bool(given)
        head = r"\mathrm{OR}" if symbol == "OR" else symbol
        return rf"{head}({targets} \mid {conditions})" if conditions else f"{head}({targets})"
