"""Time `exercise` and `grade`: python benchmarks/teach.py [STUDENTS]

The commands run in a fresh process each, so their times include imports and empty caches. The
baseline is one `symident check` command, which a script would run for every question.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import table, timed

from symident import teach


def command(*arguments):
    line = [sys.executable, "-m", "symident", *map(str, arguments)]
    return timed(subprocess.run, line, check=True, capture_output=True)[1]


def measure(folder, count, topics, difficulty):
    ids = [f"s{k:03}" for k in range(1, count + 1)]
    (folder / "roster.csv").write_text("\n".join(["id", *ids]))
    made = command(
        *("exercise", "--roster", folder / "roster.csv", "--seed", "benchmark"),
        *("--topic", topics, "--difficulty", difficulty, "--out", folder / "set"),
    )
    sheets = teach.read_key(folder / "set")
    (folder / "in").mkdir()
    for sheet in sheets:
        (folder / "in" / f"{sheet.student}.txt").write_text(sheet.template(solved=True))
    graded = command("grade", folder / "set", folder / "in")
    marks, in_process = timed(teach.grade, folder / "set", folder / "in")
    assert all(row.report.score == row.report.out_of for row in marks.rows)
    different = len({str([p.given for p in sheet.problems]) for sheet in sheets})
    return count, topics, difficulty, different, *(f"{t:.2f} s" for t in (made, graded, in_process))


def main(count):
    cases = [(count, topic, "medium") for topic in teach.TOPICS]
    cases += [(count, "all", difficulty) for difficulty in teach.DIFFICULTIES]
    rows = []
    for case in [(1, "recover", "medium"), *cases, (10 * count, "recover", "medium")]:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(Path(folder), *case))
    heading = ("Students", "Topics", "Difficulty", "Different sheets", "exercise", "grade")
    table((*heading, "teach.grade"), *rows)
    baseline = command("check", "X -> Y -> R_Y", "--levels", 2)
    table(
        ("Baseline", "Once", f"For {count} questions"),
        ("`symident check`", f"{baseline:.2f} s", f"{baseline * count:.0f} s"),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
