"""Set the engines against each other and against brute force, on random models and queries.

    python benchmarks/soundness.py --cases 10000 --jobs 2 --log soundness.jsonl

A case depends only on its seed, so `--start` splits the work, and a second run with the same log
goes on where the first stopped. `--show SEED` prints one case. The exit status is 1 after a fault.
"""

import argparse
import json
import sys
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import tomli_w
from campaign import construct_checks, evidence_checks, laws, verdict_checks
from campaign.trial import SHARES, Trial, draw
from common import table

from symident import budget
from symident.errors import InputError, LimitError
from symident.sweep import Runner

VERDICTS = (
    "identified",
    "generic",
    "conditional",
    "local",
    "not-identified",
    "undecided",
    "refused",
)
CHECKS = (
    verdict_checks.against_rank,
    verdict_checks.against_counts,
    verdict_checks.against_conditions,
    verdict_checks.against_twins,
    verdict_checks.against_plain_questions,
    evidence_checks.against_formula,
    evidence_checks.against_pair,
    evidence_checks.against_verify,
)
LAWS = (laws.rewriting, laws.irrelevant_nodes, laws.edges, laws.other_engines, laws.another_seed)


def examine(trial):
    try:
        result = trial.ask(trial.case)
    except LimitError:
        return
    except InputError as error:
        if trial.case.kind == "constructs":
            law = construct_checks.random_law(trial.case, np.random.default_rng(trial.seed))
            has_value = law is not None and np.isfinite(trial.case.value(law[:, None])).all()
            trial.expect("a refused model has no law, or its query no value", not has_value, error)
            return
        trial.expect(
            "other refusals than for size are of infinite means", "infinite" in str(error), error
        )
        return
    trial.expect("the error bound", result.error_bound <= 1e-12)
    if trial.case.kind == "roots":
        checks = [verdict_checks.against_roots, laws.another_seed]
    elif trial.case.kind == "constructs":
        checks = construct_checks.CHECKS
    else:
        # A law costs a second check, and a check with families is slow.
        count = 1 if trial.case.families else 2
        checks = [*CHECKS, *trial.rng.sample(LAWS, 0 if result.timed_out else count)]
    for check in checks:
        try:
            check(trial, result)
        except LimitError:
            trial.checked["changed models refused for size"] += 1
        except Exception:
            trial.faults.append(f"an error was raised: {traceback.format_exc(-3)}")


def run_trial(trial):
    start, clock = time.process_time(), SimpleNamespace(monotonic=time.process_time)
    with mock.patch.object(budget, "time", clock), np.errstate(all="ignore"):
        try:
            examine(trial)
        except Exception:
            trial.faults.append(f"an error was raised: {traceback.format_exc(-3)}")
    results = [result for _, _, result in trial.asked]
    return {
        "seed": trial.seed,
        "kind": trial.case.kind,
        "verdict": str(results[0].verdict) if results else "refused",
        "timed_out": bool(results) and results[0].timed_out,
        "checked": dict(trial.checked),
        "faults": trial.faults,
        "seconds": round(time.process_time() - start, 3),
    }


def run_case(seed, kind=None):
    return run_trial(Trial(seed, draw(seed, kind)))


def show(seed, kind):
    """Print the case as a model file, then each changed model that was tried, then the faults."""
    trial = Trial(seed, draw(seed, kind))
    run_trial(trial)
    print(tomli_w.dumps(trial.keys(trial.case)))
    for number, (keys, check_seed, result) in enumerate(trial.asked):
        if number:
            print(
                "\n".join(f"# {line}" for line in ["Changed:", *tomli_w.dumps(keys).splitlines()])
            )
        print(f"# With seed {check_seed} the verdict is {result.verdict}.\n")
    for fault in trial.faults:
        print("# Fault: " + fault.replace("\n", "\n# "))
    return bool(trial.faults)


def summarise(records):
    rows = []
    for kind in sorted({r["kind"] for r in records}):
        cases = [r for r in records if r["kind"] == kind]
        verdicts = Counter(r["verdict"] for r in cases)
        late, faulty = (sum(bool(r[key]) for r in cases) for key in ("timed_out", "faults"))
        seconds = sum(r["seconds"] for r in cases) / len(cases)
        rows.append([kind, *(verdicts[v] for v in VERDICTS), late, faulty, f"{seconds:.2f} s"])
    table(["Models", *VERDICTS, "Time-outs", "Faulty", "Mean time"], *rows)
    checked = sum((Counter(r["checked"]) for r in records), Counter())
    faults = Counter(fault.partition(":")[0] for r in records for fault in r["faults"])
    rows = ([check, checked[check], faults[check]] for check in sorted({*checked, *faults}))
    table(["Check", "Times", "Faults"], *rows)
    minutes = sum(r["seconds"] for r in records) / 60
    print(f"{len(records):,} cases in {minutes:.1f} minutes of processor time.")
    for record in records:
        for fault in record["faults"]:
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
    parser.add_argument("--kind", choices=SHARES, help="draw only models of this kind")
    options = parser.parse_args()
    if options.show is not None:
        return show(options.show, options.kind)
    seeds = range(options.start, options.start + options.cases)
    text = options.log.read_text() if options.log and options.log.exists() else ""
    whole = [line for line in text.splitlines() if line.endswith("}")]
    done = {record["seed"]: record for record in map(json.loads, whole)}
    left = [seed for seed in seeds if seed not in done]
    work = partial(run_case, kind=options.kind)
    for record in Runner(options.jobs, options.scheduler).map("Cases", work, left, len(left)):
        done[record["seed"]] = record
        if options.log:
            with options.log.open("a") as log:
                log.write("\n" + json.dumps(record))
    return summarise([done[seed] for seed in seeds])


if __name__ == "__main__":
    sys.exit(main())
