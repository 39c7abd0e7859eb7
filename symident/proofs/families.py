"""Proofs that the data give a query one value, or isolated ones, in a model with families."""

import itertools
from collections.abc import Iterable, Sequence

import sympy
from flint import ctx
from sympy import Expr

from symident.algebra.spans import PRECISION
from symident.certificates import steps, texts
from symident.certificates.families import BySolving, Evidence, Function, NodeLaw, Solved
from symident.checker.family_ranks import Ranks
from symident.conditions import Condition, Kind
from symident.document.blocks import Block, Display, Equation, Math, Paragraph, Text, joined
from symident.law.closed_form.blocks import unlinked
from symident.model.expressions import Parameter, leaves
from symident.model.functions import probit, symbol, write
from symident.model.query_text import Syntax
from symident.model.question import Question
from symident.proofs import proposition, refutations
from symident.proofs.draft import Draft
from symident.proofs.expansions import Symbols, WrittenSum, definitions, maths, tidied
from symident.proofs.notation import in_prose
from symident.proofs.observables import Sources
from symident.proofs.steps import tell_steps

_LONGEST = 160
"""A longer formula is described, and not printed."""
_ARGUMENTS = {"var": "variance", "sd": "standard deviation", "p": "probability"}
_LEMMAS = ("logistic-term", "probit-term", "exponential-term", "rational-term")


def solve(draft: Draft, question: Question, argument: BySolving) -> None:
    """Prove a positive verdict. The question is the draft's, less any nodes set aside."""
    with ctx.workprec(PRECISION):
        sources = Sources(draft, question, argument.evidence)
        _Solution(sources, argument).tell()
        _query(sources, argument.evidence, "what is found")


def isolate(draft: Draft, question: Question, evidence: Evidence) -> None:
    """Prove `local`."""
    with ctx.workprec(PRECISION):
        sources = Sources(draft, question, evidence)
        rank, count = len(Ranks(sources.data).lower()), len(sources.data.domain.parameters)
    name, names = symbol("h"), list[Text]()
    while name.name in (*question.spec.nodes, *question.spec.parameters):
        name = symbol(f"{name}h")
    for function in evidence.functions:
        if isinstance(function, NodeLaw):
            names.append(sources.node_law(function))
        elif value := sources.value(function):
            names.append(value)
        else:
            called = Math(f"{name}{len(names) + 1}")
            draft.step(sources.title(function), *sources.introduction(function, called))
            names.append(called)
    if any(getattr(function, "source", "") == "tails" for function in evidence.functions):
        refutations.tails(draft, question.spec)
    text: Text = "So the evidence determines ", in_prose([*dict.fromkeys(names)])
    if any(function.scopes for function in sources.data.functions):
        text = text, ", from which differences remove the unknown functions"
    text = text, f". These values are analytic in the {count} free parameters, and in ball "
    text = text, f"arithmetic their Jacobian has a minor of size {rank} that is not 0."
    if rank < count:
        text = text, " That is its generic rank, and the gradients of what the query needs do not"
        text = text, " raise it, as computed at a random point modulo a prime."
    fixed = "the parameters" if rank == count else "what the query needs"
    text = text, f" By {draft.cite('local-rank')}, at almost every law the evidence leaves {fixed}"
    draft.step("the rank", Paragraph((text, " only isolated values.")))
    _query(sources, evidence, "those values")
    refutations.twin(draft)


def _query(sources: Sources, evidence: Evidence, found: str) -> None:
    """Go from the parameters to the query, unless it is written in them."""
    draft, data = sources.draft, sources.data
    query, asked, spec = data.question.query, proposition.subject(draft), data.spec
    parts = (leaf for _, cell in query.cells for leaf in leaves(cell))
    if query.keyword == "parameters" and spec.parameters:
        return
    if not query.law and all(isinstance(leaf, Parameter) for leaf in parts):
        return
    sentences: list[Text] = []
    if evidence.closing:
        draft.step("the target law", Paragraph(f"By {draft.factorisation}, {found} gives it."))
        tell_steps(draft, [*map(steps.from_document, evidence.closing)])
    elif any(not data.is_found(n) for n in data.model.unrestricted if n in _behind(sources)):
        sentences.append(
            "The chance of a complete case is the product of the indicators' factors. Where "
            f"{found} gives those, dividing the complete cases' density by it gives the target law."
        )
    sentences.append(
        (f"By {draft.factorisation}, ", asked, f" is a function of {found} and what is observed.")
    )
    if draft.steps:
        draft.steps[-1][1].append(Paragraph(joined(sentences, " ")))
    else:
        draft.step("the query", Paragraph(joined(sentences, " ")))


def _behind(sources: Sources) -> set[str]:
    query = sources.data.question.query
    return set(sources.data.model.bearing([*query.law, *query.nodes])) & {*sources.spec.variables}


class _Solution:
    """Tells each function in turn, and after it every formula that it completes."""

    def __init__(self, sources: Sources, argument: BySolving) -> None:
        self.sources, self.argument, self.draft = sources, argument, sources.draft
        self.data, self.symbols = sources.data, Symbols(sources.data, argument)
        sums = (
            WrittenSum(self.data, argument, k, self.symbols)
            for k in range(len(argument.expansions))
        )
        self.sums = sorted((s for s in sums if s.readings), key=lambda s: s.expansion.function)
        numbers = (f.at({}) for f in self.data.functions if not f.nodes and not f.scopes)
        self.found = {number.name for number in numbers if number.is_Symbol}
        self.waiting = [step for step in argument.solution if step.name not in self.found]
        self.open: set[str] = set()
        """What rests on a choice of root that is not yet made."""
        self.introduced: dict[Function, str] = {}
        self.has_even = False

    def tell(self) -> None:
        self._known()
        while True:
            ready = [s for s in self.sums if self.found - self.open >= set(s.expansion.after)]
            if ready:
                group = [s for s in ready if self._topic(s) == self._topic(ready[0])]
                self.sums = [s for s in self.sums if s not in group]
                title = self.sources.title(self._function(group[0]))
                blocks = self._reading(group)
                self.found |= {reading.name for s in group for reading in s.readings}
                self.draft.step(title, *blocks, *self._solving())
            elif self.open:
                self._choose_roots()
            else:
                break
        if self.argument.by_groebner:
            self._groebner()

    def _known(self) -> None:
        """Tell the parameters that are one number of the evidence, if no expansion does."""
        expanded = {s.expansion.function for s in self.sums}
        functions = (f for k, f in enumerate(self.data.functions) if k not in expanded)
        names = [f.at({}) for f in functions if not f.nodes and f.at({}).is_Symbol]
        if names and not self.sums:
            text = f"By {self.draft.knowledge}, we know ", in_prose([*map(maths, names)]), "."
            self.draft.step("what is known", Paragraph(text), *self._solving())

    def _function(self, written: WrittenSum) -> Function:
        return self.sources.functions[written.expansion.function]

    def _topic(self, written: WrittenSum) -> object:
        """Return what the expansions of one step share."""
        function = self._function(written)
        if isinstance(function, NodeLaw):
            return function.node, function.seen, function.source
        return type(function) if self.sources.value(function) else function

    def _reading(self, group: list[WrittenSum]) -> list[Block]:
        function = self._function(group[0])
        if isinstance(function, NodeLaw):
            return self._node_law(function, group)
        if self.sources.value(function):
            return self._numbers(group)
        if function in self.introduced:
            text = f"Return to {self.introduced[function]}, with what is found since."
            opening: list[Block] = [Paragraph(text)]
        else:
            self.introduced[function] = f"Step {len(self.draft.steps) + 1}"
            opening = self.sources.introduction(function, maths(self.symbols.function))
        return _run_on(opening, self._expanding(group))

    def _numbers(self, group: list[WrittenSum]) -> list[Block]:
        lines, has_rest = [], False
        for written in group:
            label, reading = self.sources.value(self._function(written)), written.readings[0]
            name, value = self.symbols.of(reading), self.symbols.meaning[reading.name]
            assert label is not None
            has_rest |= written.has_rest()
            right = f"{write(tidied(value))}" + f" + {self.symbols.rest}" * written.has_rest()
            lines.append((label, Math(right), "" if name == value else write(name)))
        known = self.sources.title(self._function(group[0])) == "what is known"
        text: Text = f"{self.draft.knowledge} gives"
        if not known:
            text = f"Sum the factors of {self.draft.factorisation} over what is not seen. Then the "
            text += "data give"
        closing: list[Text] = []
        if has_rest:
            closing.append(("Here ", maths(self.symbols.rest), " stands for terms that are known."))
        if named := [Math(name) for _, _, name in lines if name]:
            what = "the unknown parts" if has_rest else "these numbers"
            what = what if named[1:] else "this"
            skip = "" if len(named) == len(lines) else ", passing over a lone parameter"
            closing.append((f"Call {what} ", in_prose(named), f"{skip}."))
        display = Display([Equation(left, right) for left, right, _ in lines])
        return [Paragraph(text), display, Paragraph(joined(closing, " "))]

    def _node_law(self, function: NodeLaw, group: list[WrittenSum]) -> list[Block]:
        law, why = self.sources.node_law(function), self.sources.why(function)
        blocks: list[Block] = [Paragraph(("The law ", law, f" {why}."))]
        if self.sources.value(function):
            entries = [self.sources.value(self._function(s)) or "" for s in group]
            return _run_on(blocks, [Paragraph(("That gives ", in_prose(entries), "."))])
        for _, each in itertools.groupby(group, lambda s: s.expansion.function):
            blocks = _run_on(blocks, self._argument(function.node, [*each]))
        return blocks

    def _argument(self, node: str, group: list[WrittenSum]) -> list[Block]:
        function = self._function(group[0])
        assert isinstance(function, NodeLaw)
        whole = self.data.spec.distributions[node].arguments[function.argument]
        inner, word = unlinked(whole), _ARGUMENTS.get(function.argument, function.argument)
        what: Text = "its ", word if word.replace(" ", "").isalpha() else Math(word)
        text: Text = ("It determines ", what, " ", maths(whole))
        if inner != whole:
            text = text, ", and so ", maths(inner)
        readings = [reading for s in group for reading in s.readings]
        values = [self.symbols.meaning[reading.name] for reading in readings]
        if values == [inner] and inner.is_Symbol:
            self.symbols.of(readings[0])
            return [Paragraph((text, "."))]
        if all(s.is_plain for s in group) and all(x.is_Symbol for x in values):
            names = in_prose([maths(self.symbols.of(reading)) for reading in readings])
            lemma = self.draft.cite("independent-terms")
            return [Paragraph((text, f". Comparing coefficients ({lemma}) gives ", names, "."))]
        opening = Paragraph((text, ". Call that ", maths(self.symbols.function), "."))
        return _run_on([opening], self._expanding(group))

    def _expanding(self, group: list[WrittenSum]) -> list[Block]:
        symbols, before = self.symbols, len(self.symbols.forms)
        lines = [Equation(s.left(symbols.function.name), s.right()) for s in group]
        where: list[Text] = [
            Math(f"{write(name)} = {write(form)}")
            for form, name in [*symbols.forms.items()][before:]
        ]
        if not self.has_even and any(t.kind == "logistic" for s in group for t in s.terms):
            self.has_even, even = True, symbols.even.__name__
            where.append(Math(f"{even}(t) = log(1 + exp(t)) - t/2"))
        if any(s.has_rest() for s in group):
            scopes = dict.fromkeys(self.draft.notation.vector(x) for s in group for x in s.scopes)
            rest: list[Text] = [("a function of ", scope) for scope in scopes]
            rest.append("terms with no unknown parameter" if rest else "any terms that are known")
            where.append((maths(symbols.rest), " collects ", in_prose(rest)))
        blocks: list[Block] = [Paragraph("Then"), Display(lines)]
        sentences: list[Text] = [("Here ", joined(where, "; "), ".")] if where else []
        for factor, x, slope in (each for s in group for each in s.slopes()):
            part: Text = ("coefficient of ", maths(factor)) if factor != 1 else "remaining part"
            text = "The ", part, " has the slope ", maths(slope), " in ", maths(x), "."
            sentences.append((text, " Write it as one fraction, with a monic denominator."))
        readings = [reading for s in group for reading in s.readings]
        named = definitions(symbols, readings)
        plain = [x for r in readings if (x := symbols.of(r)) == symbols.meaning[r.name]]
        closing: Text = self._lemmas(group), " the data determine"
        if plain:
            closing = closing, " ", in_prose([*map(maths, plain)]), ", and" if named else "."
        return [*blocks, Paragraph(joined([*sentences, closing], " ")), Display(named)]

    def _lemmas(self, group: list[WrittenSum]) -> str:
        """Open the sentence that says why a group's terms can be read."""
        if all(s.is_constant for s in group) and not any(s.scopes for s in group):
            return "So"
        needs = [need for s in group for need in s.needs()]
        cited = [name for name in _LEMMAS if any(name in need.lemmas for need in needs)]
        is_alone = not any(need.is_crowded for need in needs) and not any(
            s.scopes or any(x.is_nonnegative and not x.is_positive for x in s.function.variables)
            for s in group
        )
        kinds = {term.kind for s in group for term in s.terms}
        if kinds - {"plain", "rational"} and not (is_alone and "rational" not in kinds):
            cited = ["several-terms", *(name for name in cited if name == "rational-term")]
        numbers = sorted(
            int(self.draft.cite(name).split()[1]) for name in ("independent-terms", *cited)
        )
        text = f"By Lemma{'s' * bool(cited)} " + " and ".join(map(str, numbers))
        conditions = self._conditions(x for need in needs for x in need.nonzero)
        if any(need.is_crowded for need in needs):
            conditions += self._uncomputed
        return f"{text}, with {self.draft.assumptions(conditions)}," if conditions else f"{text},"

    @property
    def _uncomputed(self) -> list[Condition]:
        return [c for c in self.draft.conditions if c.kind == Kind.OTHER][:1]

    def _conditions(self, nonzero: Iterable[Expr]) -> list[Condition]:
        """Return the conditions that keep some expressions in the parameters from 0."""
        domain, names = self.data.domain, self.symbols.parameters
        stated = [
            (factor, c)
            for c in self.draft.conditions
            if c.kind == Kind.NONZERO and c.expression
            for whole in [texts.read(Syntax.of(c.expression, tuple(names)).text, names)]
            for factor in (whole, *domain.unsigned(whole))
        ]
        found = []
        for factor in {f for expr in set(nonzero) for f in domain.unsigned(expr)}:
            giving = [c for f, c in stated if f == factor or not domain.varies(f / factor)]
            found += giving[:1] or ([] if domain.excludes_zero(factor) else self._uncomputed)
        return found

    def _solving(self) -> list[Block]:
        """Return the formulas that can now be evaluated."""
        symbols, lines, divisors, described = self.symbols, [], list[Expr](), list[Text]()
        for step in [*self.waiting]:
            parts = sympy.Tuple(*map(symbols.read, (step.formula, step.radicand or "0")))
            used = {s.name for s in parts.free_symbols}
            if not used <= self.found:
                continue
            self.waiting.remove(step)
            self.found.add(step.name)
            self.open |= {step.name} if step.radicand or used & self.open else set()
            divisors += [x.base for x in parts.atoms(sympy.Pow) if not x.exp.is_positive]
            divisors += [x.args[0] for x in parts.atoms(sympy.log, sympy.loggamma, sympy.gamma)]
            divisors += [x.args[0] * (1 - x.args[0]) for x in parts.atoms(probit)]
            left = symbol(step.name).xreplace(symbols.shown)
            line = self._line(step, left, *parts.xreplace(symbols.shown))
            if line and len(line.right.text) > _LONGEST:
                described.append(maths(left))
            elif line:
                lines.append(line)
        if not lines and not described:
            return []
        needed = self._conditions(map(symbols.in_parameters, divisors))
        text: Text = "Solving these in turn" if len(lines) > 1 else "Solving"
        if needed:
            text = text, f", where {self.draft.assumptions(needed)} keep"
            text = text, "s" * (len(set(needed)) == 1), " the divisors from 0,"
        if described:
            text = (
                text,
                " gives ",
                in_prose(described),
                " by elimination, in formulas that are too ",
            )
            text = text, "long to print and that the saved result lists", ", and" if lines else "."
        return [Paragraph((text, "" if described else " gives")), Display(lines)]

    def _line(self, step: Solved, left: Expr, formula: Expr, radicand: Expr) -> Equation | None:
        if step.radicand is None:
            return None if formula == left else Equation(maths(left), maths(tidied(formula)))
        from symident.document.maths import typeset

        start = [maths(tidied(formula))] * (formula != 0)
        root = Math(f"sqrt({write(tidied(radicand))})")
        text = " ".join([*(x.text for x in start), "+/-", root.text])
        latex = [typeset(x) for x in (*start, root)]
        if None in latex:
            return Equation(maths(left), Math(text))
        return Equation(
            maths(left), Math(text, f"{''.join(map(str, latex[:-1]))} \\pm {latex[-1]}")
        )

    def _choose_roots(self) -> None:
        argument, symbols = self.argument, self.symbols
        roots = [s.name for s in argument.solution if s.radicand and s.name in self.open]
        readings = [symbols.shown.get(symbol(name)) for name in argument.refuting_readings]
        against: list[Text] = [maths(name) for name in readings if name is not None]
        against += [self._called(self.sources.functions[k]) for k in argument.refuting_functions]
        text: Text = (
            ("A second law with the same data could only take another root for "),
            in_prose([maths(symbol(name)) for name in roots]),
            ", with the values that the later formulas then give.",
        )
        gaps = self._gaps(roots)
        if gaps:
            needed = self._conditions(gaps.values())
            changes = [(maths(name), " by ", maths(tidied(gap))) for name, gap in gaps.items()]
            text = text, " That changes ", in_prose(changes), ", which is not 0"
            text = text, f" by {self.draft.assumptions(needed)}." if needed else "."
        else:
            text = (
                (text, " Ball arithmetic at one law shows that each such choice changes "),
                joined(against, " or "),
                ". The change is analytic in the parameters, so it is 0 only on a set of measure",
                " zero, which the assumptions exclude.",
            )
        self.draft.step("the choice of root", Paragraph((text, " So the roots are determined.")))
        self.open = set()

    def _gaps(self, roots: Sequence[str]) -> dict[Expr, Expr]:
        """Return how the other root changes the reading that refutes it, if that is short."""
        argument, symbols = self.argument, self.symbols
        if len(roots) > 1:
            return {}
        rival: dict[Expr, Expr] = {}
        for step in (step for step in argument.solution if step.name in self.open):
            formula = symbols.read(step.formula)
            true = {s: symbols.meaning[s.name] for s in formula.free_symbols}
            value = formula.xreplace(true | rival)
            own = symbols.meaning[step.name]
            rival[symbol(step.name)] = tidied(2 * value - own if step.radicand else value)
        for name in argument.refuting_readings:
            meaning = symbols.meaning[name]
            if (
                symbol(name) in symbols.shown
                and {s.name for s in meaning.free_symbols} <= self.found
            ):
                gap = tidied(meaning.xreplace(rival) - meaning)
                if gap != 0 and len(write(gap)) < _LONGEST:
                    return {symbols.shown[symbol(name)]: gap}
        return {}

    def _called(self, function: Function) -> Text:
        if isinstance(function, NodeLaw):
            return self.sources.node_law(function)
        return self.sources.value(function) or ("the density of ", self.sources.title(function))

    def _groebner(self) -> None:
        goals = [maths(self.symbols.read(text)) for text in self.argument.by_groebner]
        text: Text = (
            "The equations above are rational in the parameters that remain, or in their "
            "exponentials. At a random point modulo a large prime, reduction by their Gröbner "
            "basis shows that all complex solutions give ",
            (in_prose(goals), f" one value. By {self.draft.cite('one-complex-solution')}, that is"),
            " so at almost every law.",
        )
        self.draft.step("one complex solution", Paragraph(text))


def _run_on(first: list[Block], second: list[Block]) -> list[Block]:
    """Join two lists of blocks, making one paragraph of those that meet."""
    if first and second and isinstance(first[-1], Paragraph) and isinstance(second[0], Paragraph):
        return [*first[:-1], Paragraph((first[-1].text, " ", second[0].text)), *second[1:]]
    return [*first, *second]
