"""The options of `tables`."""

import pytest

from symident import appendix
from symident.appendix import building
from symident.appendix.exhibits import ValueTable


def test_a_study_is_given_the_options_and_its_exhibits_are_kept(monkeypatch):
    from symident.appendix import criss_cross_study, papers

    def study(count, runner, seed):
        return [ValueTable("study", "Study", ["a", "b", "c"], [[count, runner.jobs, seed]])]

    monkeypatch.setattr(papers, "criss_cross", lambda prover: [])
    monkeypatch.setattr(criss_cross_study, "exhibits", study)
    made = appendix.tables(papers="criss-cross", simulations=True, replicates=7, jobs=2, seed=5)
    assert made["study"].rows == [[7, 2, 5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--replicates", "5"], "needs --simulations"),
        (["--simulations", "--replicates", "1"], "2 or more"),
        (["--simulations", "--replicates", str(building.MAX_REPLICATES + 1)], "limit"),
        (["--query", "P(Y)"], "needs a model"),
        (["--paper", "mediaton"], "Did you mean mediation?"),
        (["mar", "--paper", "coarse"], "does not go with a model"),
        (["mar", "--query", "P(Q)"], "no node Q"),
        (["mar", "--simulations"], "[values]"),
        (["--latex", "--json"], "neither"),
        (["--out", __file__], "is a file"),
    ],
)
def test_bad_input_is_refused(run, arguments, message):
    done = run("tables", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
