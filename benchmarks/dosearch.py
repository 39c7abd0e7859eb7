"""Compare with the answers that ship with the R package dosearch, for 6,144 two-variable graphs.

    python benchmarks/dosearch.py PATH/dosearch-bivariate.tsv [--every N]

The table has a column `graph` and one for each query: 1 where dosearch found a formula. Every
formula that symident finds is run on two random exact laws by `verify`; its pairs are verified
before they are returned.
"""

import argparse
import csv
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import symident


def answers(row):
    model = symident.Model(row["graph"])
    found = []
    for query in list(row)[1:]:
        start = time.process_time()
        result = model.check(query)
        seconds = time.process_time() - start
        checked = symident.verify(result).valid if result.formula else None
        found.append(
            (row["graph"], query, row[query] == "1", str(result.verdict), checked, seconds)
        )
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--every", type=int, default=1, help="take every N-th graph")
    options = parser.parse_args()
    with open(options.path, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[:: options.every]
    with ProcessPoolExecutor() as pool:
        found = [answer for group in pool.map(answers, rows, chunksize=16) for answer in group]
    print("| dosearch | symident | Formula checked | Questions |\n| --- | --- | --- | --- |")
    for (solved, verdict, checked), count in sorted(
        Counter(a[2:5] for a in found).items(), key=str, reverse=True
    ):
        outcome = {True: "yes", False: "wrong", None: "-"}[checked]
        print(f"| {'formula' if solved else 'none'} | `{verdict}` | {outcome} | {count:,} |")
    print(f"\nMean processor time: {sum(a[5] for a in found) / len(found):.3f} s\n")
    for graph, query, solved, verdict, checked, _ in found:
        if verdict != ("identified" if solved else "not-identified") or checked is False:
            print(f"{'only dosearch' if solved else verdict}\t{query}\t{graph}")
