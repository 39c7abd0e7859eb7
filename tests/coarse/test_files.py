"""Coarse files, and what is wrong with bad ones."""

import subprocess
import sys
from fractions import Fraction as F

import pytest

from symident import coarse
from tests.coarse.cases import (
    STORED,
)


def test_format_1_opens_and_is_written_back(file):
    problem = coarse.load(STORED)
    assert dict(zip(problem.data.sets, problem.data.counts, strict=True)) == {
        (0, 1): 6,
        (1, 3): 2,
        (1, 2): F(3, 2),
        (3,): F(1, 2),
        (0, 1, 2, 3): 1,
    }
    assert problem.coarsenings["sure"].make_strong().possible and "even" in problem.laws
    again = coarse.load(file(problem.to_toml(), "again.toml"))
    assert again.data.observed == problem.data.observed and again.to_toml() == problem.to_toml()


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ('states = ["a"]\n[data]\n"{}" = 1', "a.toml", "'{}' is empty"),
        ('states = ["ab", "c"]\n[data]\n"abb|c" = 1', "a.toml", "no state 'abb'. Did you mean ab?"),
        ('states = ["a", "b"]\n[data]\n"a,b" = 1', "a.toml", "Put | between"),
        ("[data]\na = -1", "a.toml", "count of 'a' is negative"),
        ("[data]\na = 0", "a.toml", "no observation"),
        ("[data]\na = nan", "a.toml", "not a number"),
        ('[data]\na = 1\ntitle = "x"', "a.toml", "Move it above"),
        ("format = 2\nmore = 1", "a.toml", "format 2"),
        ("[dta]\na = 1", "a.toml", "Did you mean data?"),
        ('[laws.P]\np = [1]\ncoarsening.a = {a = "2/3"}', "a.toml", "row of a sums to 2/3, not 1"),
        ('states = ["a", "b"]\n[laws.P]\np = [0.33, 0.66]', "a.toml", 'write "1/3"'),
        ('states = ["a", "b"]\n[laws.P]\np = [1, 0]\ncoarsening.a = {a = 1}', "a.toml", "row of b"),
        ("set,count\na,1\n,2\n", "a.csv", "row 3 is empty"),
        ("set,count\na,1\na||b,2\n", "a.csv", "row 3"),
        ('set,count\na,1\n"a,b",2\n', "a.csv", "one state or several"),
        ("set,count\na,1\nb,1\na or b,2\n", "a.csv", "one state or several"),
        ("set,count\na,1\nA|b,2\n", "a.csv", "one state?"),
        ("income\na|b\nb|c\na|b\n", "a.csv", "`set`"),
        ("set,count\n1,1\n1.0,2\n1|2,1\n", "a.csv", "one state?"),
        ("set,count\na,-1\n", "a.csv", "negative"),
        ("set,people\na,1\na|b,2\n", "a.csv", "--counts people"),
        ("id,x\n1,a\n2,b\n3,\n4,a\n5,b\n", "a.csv", "identifier"),
    ],
)
def test_bad_input_is_named(run, file, text, name, message):
    result = run("coarse", file(text, name))
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_the_exact_checks_load_no_heavy_library():
    code = (
        "import sys; from symident import coarse; coarse.load('jaeger-table-1');"
        "assert not {'scipy', 'sympy', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
