"""The atlas against brute force and the census, and the runner however its work is split."""

import itertools
import json
import os
import random
import subprocess
import sys
import time

import networkx as nx
import psutil
import pytest

import symident
from symident.atlases import graphs
from symident.atlases.survey import classify
from symident.sweep import Runner


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("atlas") / "two.jsonl"
    return symident.atlas(2, path), path.read_bytes()


def canonical(edges, names):
    def renamed(order):
        new = dict(zip(names, order, strict=True))
        return sorted((a[:-1] + new[a[-1]], b[:-1] + new[b[-1]]) for a, b in edges)

    return tuple(min(map(renamed, itertools.permutations(names))))


def edges_of(text):
    return [tuple(part.split(" -> ")) for part in text.split("; ") if "->" in part]


def test_two_variables_match_the_census(whole):
    atlas, _ = whole
    assert (atlas.graphs, atlas.full["identified"], atlas.timed_out) == (74, 13, 0)
    assert [74 - counts["not-identified"] for counts in (atlas.full, atlas.target)] == [26, 28]
    assert atlas.full["undecided"] == atlas.target["local-unsettled"] == 0


def test_the_graphs_are_those_of_brute_force():
    nodes = ["X", "Y", "R_X", "R_Y"]
    possible = [(a, b) for a, b in itertools.permutations(nodes, 2) if len(a) <= len(b)]
    subsets = (s for k in range(9) for s in itertools.combinations(possible, k))
    expected = {canonical(s, "XY") for s in subsets if nx.is_directed_acyclic_graph(nx.DiGraph(s))}
    found = [canonical(edges_of(g), "XY") for members in graphs.classes(2) for g in members]
    assert sorted(found) == sorted(expected)


def test_three_variables_have_each_graph_once_and_one_set_of_independences_a_class():
    classes = list(graphs.classes(3))
    assert len({canonical(edges_of(g), "XYZ") for c in classes for g in c}) == 53_480
    assert sum(map(len, classes)) == 53_480

    def separations(text):
        graph = nx.DiGraph(edges_of(text))
        graph.add_nodes_from(["X", "Y", "Z", "R_X", "R_Y", "R_Z"])
        found = [
            (a, b, given)
            for a, b in itertools.combinations(graph, 2)
            for k in range(5)
            for given in itertools.combinations(set(graph) - {a, b}, k)
            if nx.is_d_separator(graph, a, b, set(given))
        ]

        def renamed(order):
            table = str.maketrans("XYZ", "".join(order))
            return sorted(
                [sorted(name.translate(table) for name in names) for names in ((a, b), given)]
                for a, b, given in found
            )

        return str(min(map(renamed, itertools.permutations("XYZ"))))

    for members in random.Random(0).sample([c for c in classes if len(c) > 1], 25):
        assert len(set(map(separations, members))) == 1


def test_the_shortcuts_agree_with_a_check_of_each_graph(whole, tmp_path):
    path = tmp_path / "evidence.jsonl"
    assert symident.atlas(2, path, evidence=True) == whole[0]
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line, plain in zip(lines, whole[1].splitlines(), strict=True):
        assert {k: v for k, v in line.items() if k != "evidence"} == json.loads(plain)
    outcomes = symident.api.verify_all(path)
    assert len(outcomes) == 148
    assert all(outcomes)


def test_a_second_solution_is_told_from_an_unsettled_one():
    graph = symident.load("two-solutions").spec.to_document()["graph"]
    (entry,) = classify(2, False, 60, [graph])
    assert (entry["target"], entry["unique"]["target"]) == ("local", False)


@pytest.mark.parametrize("cut", [0, 5, 60, 1_000, 5_001, -1, None])
def test_a_run_goes_on_from_any_byte(whole, tmp_path, cut):
    path = tmp_path / "two.jsonl"
    path.write_bytes(whole[1][:cut])
    assert (symident.atlas(2, path), path.read_bytes()) == whole


def test_a_killed_run_goes_on_with_nothing_lost_or_doubled(whole, tmp_path):
    path = tmp_path / "two.jsonl"
    command = [sys.executable, "-m", "symident", "atlas", "--variables", "2", "--out", path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (path.exists() and path.stat().st_size > 2_000):
            time.sleep(0.002)
        process.kill()
    assert (symident.atlas(2, path), path.read_bytes()) == whole


@pytest.mark.parametrize(
    ("spoil", "options"),
    [
        (lambda text: b"my notes", []),
        (lambda text: b"\n" + text, []),
        (lambda text: text + b"my notes", []),
        (lambda text: text.replace(b'"unique"', b'"other"'), []),
        (lambda text: text, ["--levels", 3]),
        (lambda text: text, ["--evidence"]),
        (lambda text: text, ["--variables", 3]),
    ],
)
def test_another_file_is_left_alone(run, whole, tmp_path, spoil, options):
    path = tmp_path / "two.jsonl"
    path.write_bytes(spoil(whole[1]))
    done = run("atlas", "--variables", 2, "--out", path, *options)
    assert (done.exit_code, path.read_bytes()) == (2, spoil(whole[1]))
    assert "--force" in done.stderr
    assert run("atlas", "--variables", 1, "--out", path, "--force").exit_code == 0
    assert len(path.read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-n", 5], "up to 4 variables"),
        (["-n", 0], "1 or more"),
        (["-n", 2, "--evidence"], "--out"),
        (["-n", 2, "--out", "."], "is a folder"),
        (["-n", 2, "--jobs", 2, "--scheduler", "here"], "not both"),
    ],
)
def test_refusals(run, options, message):
    done = run("atlas", *options)
    assert done.exit_code == 2
    assert message in done.stderr


def test_local_processes_write_the_same_file(whole, tmp_path):
    path = tmp_path / "two.jsonl"
    assert (symident.atlas(2, path, jobs=2), path.read_bytes()) == whole


def test_a_cluster_writes_the_same_file(whole, tmp_path):
    from distributed import LocalCluster

    path = tmp_path / "two.jsonl"
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        found = symident.atlas(2, path, scheduler=cluster.scheduler_address)
    assert (found, path.read_bytes()) == whole


def test_the_runner_draws_few_tasks_ahead_and_reports_progress():
    drawn, reports = itertools.count(), []
    with symident.budget.allow(60, lambda *report: reports.append(report)):
        answers = Runner(2).map("Negating", int.__neg__, drawn, 10**9)
        assert list(itertools.islice(answers, 3)) == [0, -1, -2]
    assert next(drawn) <= 2_000
    assert reports == [("Negating", done, 10**9) for done in range(3)]


@pytest.mark.skipif(os.name == "nt", reason="sends the signal of Ctrl-C")
def test_ctrl_c_leaves_whole_lines_and_no_process(tmp_path):
    import signal

    path = tmp_path / "three.jsonl"
    code = (
        "import signal, symident.cli as c; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"
    )
    command = [sys.executable, "-c", code, "atlas", "-n", "3", "-j", "2", "--out", path]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (path.exists() and path.stat().st_size):
            time.sleep(0.01)
        children = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=60)[1]
    assert len(children) >= 2
    alive = psutil.wait_procs(children, timeout=3)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert message.startswith("Stopped. The same command goes on")
    assert all(json.loads(line)["graph"] for line in path.read_text().splitlines())


def test_a_worker_that_dies_gives_a_message():
    with pytest.raises(symident.SymidentError, match="The workers were lost"):
        list(Runner(2).map("Leaving", os._exit, [1], 1))


@pytest.mark.parametrize("evidence", [False, True])
def test_a_graph_that_is_refused_is_undecided_with_the_reason(evidence):
    (entry,) = classify(200, evidence, 60, ["X -> Y -> R_Y; X -> R_X; X -> R_Y"])
    assert (entry["full"], "evidence" in entry) == ("undecided", evidence)
    assert "limit" in entry["error"]
