"""Compare with the answers of the R package dosearch, on questions with several samples.

    python benchmarks/dosearch_samples.py PATH/dosearch-samples.jsonl

Each line of the file has a `graph`, its `samples`, a `query`, and `dosearch`, which is true where
that package found a formula. A time is that of one `Model.check` in a warm process, with the
checker. Each result is then saved, and read back by `verify`.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict

import symident


def answer(question):
    model = symident.Model(question["graph"], samples=question["samples"])
    start = time.process_time()
    result = model.check(question["query"])
    seconds = time.process_time() - start
    evidence = "a formula" if result.formula else "a pair" if result.counterexample else "none"
    checked = {True: "yes", False: "wrong", None: "-"}[symident.verify(result.to_dict()).valid]
    found = "formula" if question["dosearch"] else "none"
    return (found, f"`{result.verdict}`", evidence, checked), 1_000 * seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    with open(parser.parse_args().path, encoding="utf-8") as file:
        questions = [json.loads(line) for line in file]
    for question in questions[:5]:  # These load the modules.
        answer(question)
    times = defaultdict(list)
    for outcome, milliseconds in map(answer, questions):
        times[outcome].append(milliseconds)
    print("| dosearch | symident | With | Verified | Questions | Median, ms | Worst, ms |")
    print("| --- " * 7 + "|")
    for outcome, each in sorted(times.items()):
        figures = f"{len(each):,} | {statistics.median(each):.1f} | {max(each):.0f}"
        print(f"| {' | '.join(outcome)} | {figures} |")
