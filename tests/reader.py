"""Read a printed formula as a person would, and check each line against a known full law."""

import itertools
import re
from fractions import Fraction

from tests.oracle import rank

_TOKEN = r"sum_\{[^}]*\}|P\([^)]*\)|[\[\]()/]|1"


class Reader:
    def __init__(self, toy, law):
        self.toy, self.joint = toy, toy.joint(law)
        self.cache = {}

    def check(self, result):
        """Assert every equation and every rank condition of the steps that come from the graph."""
        for line in result.formula.split("\n"):
            if line.endswith("is read from the data") and line.startswith("P("):
                self._assert_observable(line[: line.index(")") + 1])
                continue
            body, _, scaled = line.partition(", scaled to sum to 1 over ")
            equation = re.split(" for each |, at any value of ", body)[0].split(" solves ")[-1]
            if "psi" in equation:
                continue
            if match := re.fullmatch(r"(.*?\)|1) = (.*)", equation):
                self._assert_equal(*match.groups(), re.findall(r"\b[A-Z]\w*", scaled))
        for condition in result.conditions:
            self._assert_rank(condition)

    def _assert_equal(self, left, right, scaled):
        for at in self._states(self._free(left) | self._free(right)):
            try:
                value = self.value(right, at)
                if scaled:
                    value /= sum(self.value(right, at | more) for more in self._states(scaled))
                assert self.value(left, at) == value, (left, right, at)
            except ZeroDivisionError:
                assert self.toy.chain

    def _assert_observable(self, text):
        for name in re.findall(r"[A-Z]\w*", text[1:]):
            indicator = self.toy.owner.get(name)
            assert not indicator or f"{indicator}={self.toy.seen[indicator]}" in text

    def _assert_rank(self, condition):
        pattern = r"(?:for each (.*), )?the (\d+)x(\d+) table (.*) has rank (\d+)"
        each, height, width, table, wanted = re.match(pattern, condition).groups()
        strata = re.findall(r"\b[A-Z]\w*", each or "")
        axes = sorted(self._free(table) - set(strata))
        for at in self._states(strata):
            if not self.toy.allowed(at):
                continue
            ranks = []
            for size in range(len(axes) + 1):
                for rows in itertools.combinations(axes, size):
                    columns = list(self._states(set(axes) - set(rows)))
                    matrix = [
                        [self.value(table, at | r | c) for c in columns] for r in self._states(rows)
                    ]
                    if (len(matrix), len(columns)) == (int(height), int(width)):
                        ranks.append(rank(matrix))
            assert int(wanted) in ranks, condition

    def value(self, text, at):
        return self._product(re.findall(_TOKEN, text), at)

    def _product(self, tokens, at):
        if not tokens:
            return Fraction(1)
        if tokens[0].startswith("sum_"):
            names = re.findall(r"[A-Z]\w*'*", tokens[0])
            return sum(self._product(tokens[1:], at | more) for more in self._states(names))
        divide = tokens[0] == "/"
        tokens = tokens[divide:]
        depths = itertools.accumulate((t in "[(") - (t in "])") for t in tokens)
        end = list(depths).index(0)
        first = self._product(tokens[1:end], at) if end else self._probability(tokens[0], at)
        if not first and not divide:
            return first
        return (1 / first if divide else first) * self._product(tokens[end + 1 :], at)

    def _probability(self, text, at):
        if text == "1":
            return Fraction(1)
        top, _, given = text[2:-1].partition("|")
        return self._total(f"{top},{given}", at) / self._total(given, at)

    def _total(self, terms, at):
        found = re.findall(r"([A-Z]\w*'*\*?)(?:=(\d+))?", terms)
        event = tuple((n.rstrip("'"), int(level) if level else at[n]) for n, level in found)
        if event not in self.cache:
            self.cache[event] = sum(
                (p for state, p in self.joint if all(self._level(state, n) == k for n, k in event)),
                Fraction(0),
            )
        return self.cache[event]

    def _level(self, state, name):
        return self.toy.shown(state, name[:-1]) if name.endswith("*") else state[name]

    def _free(self, text):
        summed = {
            n
            for group in re.findall(r"sum_\{[^}]*\}", text)
            for n in re.findall(r"[A-Z]\w*'*", group)
        }
        terms = [
            t.strip()
            for group in re.findall(r"P\(([^)]*)\)", text)
            for t in re.split("[,|]", group)
        ]
        return {term for term in terms if "=" not in term} - summed

    def _states(self, names):
        names = sorted(names)
        choices = [
            [*range(self.toy.levels[n.rstrip("*'")]), *["?"] * n.endswith("*")] for n in names
        ]
        return (dict(zip(names, levels, strict=True)) for levels in itertools.product(*choices))
