"""Set the engines against each other and against brute force, on random models and queries.

    python benchmarks/soundness.py --cases 10000 --jobs 2 --log soundness.jsonl

A case depends only on its seed, so `--start` splits the work, and a second run with the same log
goes on where the first stopped. `--show SEED` prints one case. The exit status is 1 after a fault.
"""

import argparse
import json
import random
import re
import sys
import time
import traceback
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from brute_force import Truth
from common import table
from random_cases import KINDS, Writer, draw

import symident
from symident import budget
from symident.errors import InputError
from symident.sweep import Runner

TIMEOUT = 0.6
"""In seconds of processor time, so that a busy machine gives the same verdicts."""
POSITIVE = ("identified", "generic", "local")
VERDICTS = (*POSITIVE, "not-identified", "undecided", "refused")


class Trial:
    """One case: what was checked, and what was wrong."""

    def __init__(self, seed):
        self.seed, self.case, self.rng = seed, draw(seed), random.Random(-seed)
        self.truth = Truth(self.case)
        self.point = self.truth.random_point(self.rng)
        known = self.case.equation and self.truth.value(self.case.known, self.point[:, None])
        self.known = known[0, 0] if self.case.equation else None
        self.checked, self.faults, self.verdict = Counter(), [], "refused"

    def ask(self, case, rng=None, seed=0):
        model = symident.Model(**Writer(case, rng).keys(self.known))
        return model.check(timeout=TIMEOUT, seed=seed)

    def expect(self, check, holds, detail=""):
        self.checked[check] += 1
        if not holds:
            self.faults.append(f"{check}: {detail}")

    def run(self):
        try:
            result = self.ask(self.case)
        except InputError as error:
            self.expect("refusals are of infinite means only", "infinite" in str(error), error)
            return
        self.verdict = result.verdict
        self.checked["time-outs"] += result.timed_out
        self.expect("the error bound", result.error_bound <= 1e-12)
        self.against_rank(result)
        self.against_twins(result)
        self.against_formula(result)
        self.against_pair(result)
        self.against_verify(result)
        self.against_rewriting(result)
        self.against_other_engines(result)

    def against_rank(self, result):
        case, found = self.case, self.truth.rank(self.point)
        if found is None or result.verdict == "undecided":
            return
        rank, moves = found
        if not case.open and not case.families and result.rank is not None:
            counted = (len(self.point) - bool(case.equation), rank - bool(case.equation))
            self.expect("the rank", (result.parameters, result.rank) == counted, counted)
        if result.verdict == "identified" or (result.verdict in POSITIVE and not case.open):
            self.expect("a positive verdict's query is locally fixed", not moves)
        elif result.verdict == "not-identified" and not case.open and self.truth.is_whole:
            self.expect("a negative verdict's query moves", moves)

    def against_twins(self, result):
        if result.verdict == "generic" and not self.case.open and not self.truth.continuous:
            twin = self.truth.find_twin(self.point, self.rng, 3)
            self.expect("a generic verdict has no second solution", twin is None, twin)

    def against_formula(self, result):
        case, truth = self.case, self.truth
        if not result.unique or result.latex is None or truth.continuous:
            return
        if any(step["kind"] in ("algebraic", "known") for step in result.steps):
            return
        points = [self.point]
        if result.verdict == "identified" and not case.known:
            points.append(truth.random_point(self.rng, idle=True))
        for point in points:
            point = point.astype(float) if case.families else point
            try:
                found = result.evaluate(truth.counts(point, result.variables))
            except InputError as error:
                # The levels behind an open model need not meet a completeness condition.
                self.expect("a formula runs", case.open and "condition fails" in str(error), error)
                continue
            true = sorted(filter(None, truth.value(case.query, point[:, None])[:, 0]))
            found = sorted(filter(None, found.values()))
            if case.families:
                found, true = ([v for v in side if abs(v) > 1e-11] for side in (found, true))
                same = len(found) == len(true) and np.allclose(np.array(found, float), true)
            else:
                same = found == true
            self.expect("a formula equals the truth", same)

    def against_pair(self, result):
        pair, truth = result.counterexample, self.truth
        if pair is None or not truth.is_whole:
            return
        if pair.model:
            truth = Truth(_special_case(self.case, pair.model))
        exact = pair.exact and not self.case.families
        laws = [
            truth.read_point(law, Fraction if exact else _real) for law in (pair.first, pair.second)
        ]
        points = np.column_stack(laws).astype(object if exact else float)
        evidence, values = truth.evidence(points), truth.value(self.case.query, points)
        slack = 0 if exact else 1e-12
        if truth.continuous:  # The grid may be too short or coarse for the pair's laws.
            mass = sum(
                part.sum(tuple(range(part.ndim - 1)))
                for part in truth.observed(truth.tables(points)).values()
            )
            slack = 1e-7 + 100 * abs(mass - 1).max()
        self.expect(
            "a pair holds by enumeration",
            all(map(truth.is_valid, laws))
            and abs(evidence[:, 0] - evidence[:, 1]).max() <= slack
            and abs(values[:, 0] - values[:, 1]).max() > min(slack, 1e-12)
            and (not self.case.equation or abs(evidence[-1, 0] - self.known) <= slack),
        )

    def against_verify(self, result):
        saved = result.to_dict()
        outcome = symident.verify(saved, timeout=10)
        if result.counterexample is None:
            self.expect("verify refutes no result", outcome.valid is not False, outcome)
            return
        self.expect("verify accepts a pair", outcome.valid is True, outcome)
        places = list(_numbers(saved["counterexample"]))
        whole = self.seed % 25 == 0 and len(places) <= 150
        self.checked["pairs with every number altered"] += whole
        for holder, key, altered in places if whole else [self.rng.choice(places)]:
            before, holder[key] = holder[key], altered
            try:
                valid = symident.verify(saved, timeout=10).valid
            except InputError:
                valid = False
            holder[key] = before
            self.expect("verify rejects an altered number", not valid, (key, before, altered))

    def against_rewriting(self, result):
        if result.timed_out:
            return
        other = self.ask(self.case, random.Random(self.seed), self.seed + 1)
        if not other.timed_out:
            self.expect(
                "names, orders and the seed change no verdict",
                other.verdict == result.verdict,
                f"{result.verdict}, then {other.verdict}",
            )
        if self.seed % 2:
            outcome = symident.verify(other.to_dict(), timeout=10)
            allowed = (True,) if other.counterexample else (True, None)
            self.expect("verify reads awkward names", outcome.valid in allowed, outcome)

    def against_other_engines(self, result):
        """A model's verdict binds that of any model inside it."""
        case = self.case
        if case.open and result.verdict == "identified":
            inner = self.ask(replace(case, open=()))
            agree = inner.verdict in ("identified", "generic") or inner.timed_out
            self.expect("levels keep what the graph identifies", agree, inner.verdict)
        if case.kind == "finite families" and not case.known and "param" not in case.query[0]:
            outer = self.ask(replace(case, families={}))
            agree = outer.verdict != "identified" or result.verdict == "identified"
            self.expect("families keep what free tables identify", agree, result.verdict)


def _special_case(case, document):
    edges = {tuple(edge.split(" -> ")) for edge in document["graph"].split("; ")}
    return replace(
        case,
        levels=case.levels | document["variables"],
        parents={n: [p for p in own if (p, n) in edges] for n, own in case.parents.items()},
    )


def _real(text):
    import sympy

    names = {"expit": lambda x: 1 / (1 + sympy.exp(-x))}
    return float(text[0] if isinstance(text, list | tuple) else sympy.sympify(text, names))


def _numbers(holder):
    """Yield each place in a saved pair that holds a number, with the text once it is altered."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, dict | list):
            yield from _numbers(value)
        elif type(value) is int:
            yield holder, key, value + 1
        elif isinstance(value, str):
            for match in re.finditer(r"(?<![\w.])[0-9]+(\.[0-9]+)?", value):
                last = str((int(match[0][-1]) + 1) % 10)
                yield holder, key, value[: match.end() - 1] + last + value[match.end() :]


def run_case(seed):
    start, trial = time.process_time(), Trial(seed)
    clock = SimpleNamespace(monotonic=time.process_time)
    with mock.patch.object(budget, "time", clock), np.errstate(all="ignore"):
        try:
            trial.run()
        except Exception:
            trial.faults.append(f"an error was raised: {traceback.format_exc(-3)}")
    return {
        "seed": seed,
        "kind": trial.case.kind,
        "verdict": str(trial.verdict),
        "checked": dict(trial.checked),
        "faults": trial.faults,
        "seconds": round(time.process_time() - start, 3),
    }


def summarise(records):
    verdicts = Counter((r["kind"], r["verdict"]) for r in records)
    table(
        ["Models", *VERDICTS], *([kind, *(verdicts[kind, v] for v in VERDICTS)] for kind in KINDS)
    )
    checked = sum((Counter(r["checked"]) for r in records), Counter())
    faults = Counter(fault.partition(":")[0] for r in records for fault in r["faults"])
    rows = ([check, checked[check], faults[check]] for check in sorted({*checked, *faults}))
    table(["Check", "Times", "Faults"], *rows)
    minutes = sum(r["seconds"] for r in records) / 60
    print(f"{len(records):,} cases in {minutes:.1f} minutes of processor time.")
    for record in records:
        for fault in record["faults"][:1]:
            print(f"seed {record['seed']}: {fault}")
    return bool(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--scheduler", help="the address of a Dask scheduler")
    parser.add_argument("--log", type=Path, help="a file to add to, with a line for each case")
    parser.add_argument("--show", type=int, metavar="SEED")
    options = parser.parse_args()
    if options.show is not None:
        trial = Trial(options.show)
        for rng in (None, random.Random(options.show)):
            print(f"symident.Model(**{Writer(trial.case, rng).keys(trial.known)})")
        return summarise([run_case(options.show)])
    seeds = range(options.start, options.start + options.cases)
    text = options.log.read_text() if options.log and options.log.exists() else ""
    whole = [line for line in text.splitlines() if line.endswith("}")]
    done = {record["seed"]: record for record in map(json.loads, whole)}
    left = [seed for seed in seeds if seed not in done]
    for record in Runner(options.jobs, options.scheduler).map("Cases", run_case, left, len(left)):
        done[record["seed"]] = record
        if options.log:
            with options.log.open("a") as log:
                log.write("\n" + json.dumps(record))
    return summarise([done[seed] for seed in seeds])


if __name__ == "__main__":
    sys.exit(main())
