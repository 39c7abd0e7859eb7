"""The bootstrap test of car."""

import pickle
from fractions import Fraction as F

import pytest

from symident import budget, coarse
from symident.coarse import Data, Family
from symident.errors import OutOfTimeError
from tests.coarse.cases import EXAMPLE, UNIT, scaled


def test_the_bootstrap_is_seeded_and_stops_early():
    first, again = (coarse.car_test(EXAMPLE.data, EXAMPLE.family, seed=3) for _ in range(2))
    assert first == again and first.p_value == 10 / first.replicates > 0.05
    halves = coarse.car_test(scaled(EXAMPLE.data, F(1, 2)), EXAMPLE.family)
    assert halves.p_value is None and "whole numbers" in halves.note
    assert pickle.loads(pickle.dumps(EXAMPLE.family)).expressions == EXAMPLE.family.expressions


def test_a_rare_event_in_a_huge_sample():
    family = Family({"a": "q^2", "b": "2*q*(1-q)", "c": "(1-q)^2"}, {"q": UNIT})
    result = coarse.analyse(Data({"a|b": 5, "c": 10**11, "b|c": 10**10}), family)
    assert result.fit.strong.values["q"] == pytest.approx(2.5e-11, rel=1e-4, abs=0)
    assert result.tests["strong"].p_value is None and "do not reject" not in result.answer


def test_too_few_replicates_are_no_test():
    result = coarse.analyse(scaled(EXAMPLE.data, 1000), EXAMPLE.family, replicates=10)
    assert result.tests["strong"].p_value is None and "no test of strong car" in result.answer


def test_a_time_out_in_one_test_keeps_the_fit_and_does_not_pass_the_other():
    def stop(stage, done, total):
        if stage == "Testing weak car" or done == 20:
            raise OutOfTimeError("The time allowed ran out.")

    data, family = Data({"a": 90, "b": 10, "*": 100}), Family({"a": "1/2", "b": "1/2"}, {})
    result = coarse.analyse(data, family, progress=stop)
    assert (result.tests["strong"].p_value, result.verdict) == (1 / 21, "undecided")
    with budget.allow(0):
        assert coarse.car_test(data, family, "weak", fitted=result.fit).p_value is None


def test_a_cluster_draws_the_same_replicates():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        there, here = (
            coarse.car_test(EXAMPLE.data, EXAMPLE.family, scheduler=address)
            for address in (cluster.scheduler_address, None)
        )
    assert there == here and here.replicates == 48
