"""Time the reading of a million rows, beside pandas' own reader, which checks nothing."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import table, timed

import symident
from symident.data.matching import read_sample
from symident.data.reading import Reading

ROWS = 1_000_000


def long_rows(rng, path):
    """Time four visits of each id, beside pandas' reader followed by its `pivot`."""
    ids = np.arange(ROWS) // 4
    frame = pd.DataFrame({"id": ids, "time": np.arange(ROWS) % 4, "site": ids % 200})
    frame = frame.assign(X=rng.normal(size=ROWS)[ids].round(6), Y=rng.normal(size=ROWS).round(6))
    frame.to_csv(path, index=False)
    spec = symident.Model("X -> Y0 -> Y1 -> Y2 -> Y3").spec
    reading = Reading(id="id", time="time", cluster="site")
    times = [
        timed(read_sample, spec, path, reading)[1],
        timed(read_sample, spec, frame, reading)[1],
        timed(lambda: pd.read_csv(path).pivot(index="id", columns="time"))[1],
    ]
    return ["long, five columns, with clusters", *(f"{seconds:.2f} s" for seconds in times)]


def main():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROWS, 2)).round(6), columns=["X", "Y"])
    numbers = numbers.mask(rng.random((ROWS, 2)) < 0.2)
    words = numbers.map(lambda x: "yes" if x > 0 else "no", na_action="ignore")
    files = [
        ("numbers", numbers, "continuous", {}),
        ("numbers, with decimal commas", numbers, "continuous", {"sep": ";", "decimal": ","}),
        ("labels", words, ["no", "yes"], {}),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        for name, frame, space, style in files:
            frame.to_csv(path, index=False, na_rep="NA", **style)
            spec = symident.Model("X -> Y; R_X; R_Y", {"X": space, "Y": space}).spec
            times = [
                timed(read_sample, spec, path)[1],
                timed(read_sample, spec, frame)[1],
                timed(pd.read_csv, path, **style)[1],
            ]
            rows.append([name, *(f"{seconds:.2f} s" for seconds in times)])
        rows.append(long_rows(rng, path))
    table(["A million rows, two columns", "From CSV", "From a frame", "`pandas.read_csv`"], *rows)


if __name__ == "__main__":
    main()
