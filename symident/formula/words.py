"""A formula's steps and conditions, in the reader's notation."""

import math
from collections.abc import Iterable, Sequence

from symident.formula.ledger import Ledger
from symident.formula.steps import Algebraic, Conditional, Mixture, Names, Product, Response, Step
from symident.model import independence
from symident.model.names import listing, probability, quoted


class Writer:
    def __init__(self, ledger: Ledger, leading: Names = ()) -> None:
        """Nodes are listed in the model's order, except that those `leading` come first."""
        self.ledger = ledger
        self.spec = ledger.spec
        self._leading = leading

    def text(self, steps: Sequence[Step], query: str) -> tuple[str, Names]:
        """Return a query's formula and its conditions."""
        lines = [line for step in steps for line in self.lines(step)]
        whole = query.lower() in ("target", "full", "parameters")
        if (
            lines
            and not whole
            and not "".join(lines[-1].split()).startswith("".join(query.split()))
        ):
            lines.append(f"{query} follows from the above")
        conditions = dict.fromkeys(c for step in steps for c in self.conditions(step))
        return "\n".join(lines) or f"{query} is read from the data", tuple(conditions)

    def lines(self, step: Step) -> Names:
        if isinstance(step, Algebraic):
            return step.lines
        if isinstance(step, Product):
            return (self._product(step),)
        if isinstance(step, Conditional):
            return (self._conditional(step),)
        return (self._mixture(step) if isinstance(step, Mixture) else self._response(step),)

    def conditions(self, step: Step) -> Names:
        if isinstance(step, Algebraic):
            return step.conditions
        if not isinstance(step, Response | Mixture) or not self.ledger.hidden(step):
            return ()
        hidden, strata = self.ledger.hidden(step), self.ledger.strata(step)
        rows_first = Writer(self.ledger, hidden)
        if isinstance(step, Mixture):
            table = rows_first._joint(hidden + step.shadows + strata, step.seen, step.missing)
        else:
            # A weight that is constant along the rows or along the columns leaves the rank alone.
            harmless = self.ledger.divisors(step) <= {
                *step.shadows,
                *strata,
                *step.seen,
                step.indicator,
            }
            seen = (*step.seen, step.indicator)
            table = rows_first._weighted(
                hidden + step.shadows + strata, seen, () if harmless else step.weights
            )
        rows, columns = self._count(hidden), self._count(step.shadows)
        each = f"for each {self._names(strata)}, " if strata else ""
        return (f"{each}the {rows}x{columns} table {table} has rank {rows}{self._legend(step)}",)

    def _response(self, step: Response) -> str:
        unknown = self._table(step.indicator, step.seen)
        hidden, strata = self.ledger.hidden(step), self.ledger.strata(step)
        seen = (*step.seen, step.indicator)
        if not hidden and not step.weights:
            if set(step.seen) <= set(self.ledger.parents[step.indicator]):
                return f"{unknown} is read from the data"
            selected = probability(self._terms((), seen[-1:]), self._terms(strata, step.seen))
            return f"{unknown} = {selected}"
        right = self._weighted(strata + step.shadows, step.seen, step.weights)
        if not hidden:
            return f"{unknown} = [{self._weighted(strata, seen, step.weights)}] / [{right}]"
        left = self._weighted(strata + step.shadows, seen, (*step.weights, step.indicator))
        return f"{unknown} solves {left} = {right}{self._for_each(step)}"

    def _mixture(self, step: Mixture) -> str:
        unknown = self._table(step.indicator, step.seen, step.missing)
        hidden, shown = self.ledger.hidden(step), self.ledger.strata(step) + step.shadows
        right = self._joint(shown, (*step.seen, step.indicator), step.missing)
        mixed = self._joint(hidden + shown, step.seen, step.missing)
        return (
            f"{unknown} solves {self._sum(hidden)}{mixed} {unknown} = {right}{self._for_each(step)}"
        )

    def _conditional(self, step: Conditional) -> str:
        left = probability(self._terms(step.targets), self._terms(step.given))
        if not step.seen:
            return f"{left} is read from the data"
        if not step.weights:
            selected = probability(self._terms(step.targets), self._terms(step.given, step.seen))
            return f"{left} = {selected}"
        table = self._weighted(step.targets + step.given, step.seen, step.weights)
        if not step.given and step.weights == step.seen:
            return f"{left} = {table}"
        return f"{left} = {table}, scaled to sum to 1 over {self._names(step.targets)}"

    def _product(self, step: Product) -> str:
        nodes = self.spec.ordered(independence.closure(self.ledger.parents, step.nodes))
        variables = tuple(name for name in nodes if name in self.spec.variables)
        whole = variables and not all(self.ledger.table(name) for name in variables)
        tables = [self._joint(variables)] if whole else []
        tables += [
            probability([quoted(name)], self._terms(self.ledger.parents[name]))
            for name in nodes
            if not whole or name not in variables
        ]
        summed = self._sum(name for name in nodes if name not in step.nodes)
        return f"{self._joint(step.nodes)} = {summed}{' '.join(tables)}"

    def _weighted(self, keep: Names, seen: Names, weights: Names) -> str:
        divisors = self.spec.ordered(p for name in weights for p in self.ledger.parents[name])
        summed = tuple(name for name in divisors if name not in keep and name not in seen)
        joint = self._joint(summed + keep, seen)
        below = " ".join(self._table(name, seen) for name in self.spec.ordered(weights))
        if not weights:
            return joint
        return f"{self._sum(summed)}{joint} / {below if len(weights) == 1 else f'({below})'}"

    def _table(self, indicator: str, seen: Names, missing: Names = ()) -> str:
        parents = self.ledger.parents[indicator]
        fixed = (tuple(r for r in group if r in parents) for group in (seen, missing))
        return probability(self._terms((), (indicator,)), self._terms(parents, *fixed))

    def _joint(self, names: Names, seen: Names = (), missing: Names = ()) -> str:
        terms = self._terms(names, seen, missing)
        return probability(terms) if terms else "1"

    def _terms(self, names: Names, seen: Names = (), missing: Names = ()) -> list[str]:
        nodes = self.spec.nodes
        terms = {
            n.removesuffix("*"): quoted(n.removesuffix("*")) + "*" * n.endswith("*") for n in names
        }
        terms |= {r: self.spec.term(r, nodes[r].seen) for r in seen}
        terms |= {r: self.spec.term(r, 1 - nodes[r].seen) for r in missing}
        return [
            terms[n] for n in sorted(self.spec.ordered(terms), key=lambda n: n not in self._leading)
        ]

    def _names(self, names: Names) -> str:
        return listing(self._terms(names), most=len(names))

    def _sum(self, names: Iterable[str]) -> str:
        terms = self._terms(tuple(names))
        return f"sum_{{{', '.join(terms)}}} " if terms else ""

    def _for_each(self, step: Response | Mixture) -> str:
        names = self.ledger.strata(step) + step.shadows
        return f" for each {self._names(names)}" if names else ""

    def _legend(self, step: Response | Mixture) -> str:
        proxies = [quoted(name[:-1]) for name in step.shadows if name.endswith("*")]
        return "".join(
            f', where {name}* is {name} with "missing" as a further level' for name in proxies
        )

    def _count(self, names: Names) -> int:
        nodes = self.spec.nodes
        return math.prod(len(nodes[n.removesuffix("*")].levels) + n.endswith("*") for n in names)
