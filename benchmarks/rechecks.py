"""How many of the engines' verdicts the checker confirms, and what share of the time it takes.

    python benchmarks/rechecks.py [--start SEED] [--cases COUNT] [--list]

The questions are the catalog's claims and the cases of the soundness campaign. The baseline is the
same call of `check`, less the time spent in the checker.
"""

import argparse
import contextlib
import statistics
import tomllib
from functools import partial
from unittest import mock

from campaign.trial import Trial, draw
from common import share, table, timed

import symident
from symident.checker import claims
from symident.errors import InputError
from symident.model.sources import read_text


def catalog():
    for name in symident.catalog_names():
        for claim in tomllib.loads(read_text(name))["published"]["claims"]:
            options = {key: claim.get(key) for key in ("query", "known", "levels", "using")}
            yield name, partial(symident.load(name).check, **options)


def campaign(seeds):
    for seed in seeds:
        trial = Trial(seed, draw(seed))
        with contextlib.suppress(InputError):
            yield f"seed {seed}", partial(symident.Model(**trial.keys(trial.case)).check, timeout=2)


def measure(check):
    """Return the engines' verdict, the one shown, the claims that failed, and both times."""
    rounds, recheck = [], claims.recheck

    def watched(question, result, **options):
        findings, seconds = timed(recheck, question, result, **options)
        rounds.append((result, findings, seconds))
        return findings

    with mock.patch.object(claims, "recheck", watched):
        shown, seconds = timed(check)
    proposed, findings, _ = next((x for x in rounds if x[0].query == shown.query), (shown, [], 0))
    failed = [finding for finding in findings if not finding.holds]
    return proposed.verdict, shown.verdict, failed, seconds - sum(x[2] for x in rounds), seconds


def row(label, questions, is_listed):
    runs = []
    for name, check in questions:
        with contextlib.suppress(InputError):
            runs.append(measure(check))
            for finding in runs[-1][2] if is_listed else ():
                print(name, runs[-1][0], finding.claim, finding.holds, finding.text, flush=True)
    decided = [run for run in runs if run[0] != "undecided"]
    confirmed = sum(proposed == shown for proposed, shown, *_ in decided)
    rejected = sum(any(finding.holds is False for finding in run[2]) for run in runs)
    without, whole = (statistics.median(run[i] for run in runs) for i in (3, 4))
    times = f"{without:.3f} s", f"{whole:.3f} s", f"{whole / without - 1:.0%}"
    return label, share(confirmed, len(decided)), rejected, *times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--list", action="store_true", help="print each claim that fails")
    options = parser.parse_args()
    seeds = range(options.start, options.start + options.cases)
    table(
        ("Questions", "Verdicts confirmed", "Found false", "Engines", "With the checker", "Added"),
        row("the catalog", catalog(), options.list),
        row("the campaign", campaign(seeds), options.list),
    )
