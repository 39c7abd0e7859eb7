"""Time the atlas beside a plain check of each graph, and print its summary.

python benchmarks/atlas.py [--variables 3] [--jobs 2]
"""

import argparse
import random

from common import table, timed

import symident
from symident.atlases import graphs


def check_each(texts):
    for text in texts:
        for query in ("target", "full"):
            symident.Model(text).check(query, levels=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=3, choices=(2, 3))
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    rows = []
    for size, jobs in ((2, 1), (3, options.jobs))[: options.variables - 1]:
        atlas, seconds = timed(symident.atlas, size, jobs=jobs)
        print(atlas, end="\n\n")
        texts = [text for members in graphs.classes(size) for text in members]
        some = random.Random(0).sample(texts, min(300, len(texts)))
        plain = timed(check_each, some)[1] * len(texts) / len(some) / jobs
        rows.append((size, jobs, f"{seconds:.2f} s", f"{plain:.2f} s"))
    table(("Variables", "Cores", "Atlas", "`check` on each graph, scaled from 300"), *rows)
