import threading

from symident.edit import jobs

SHADOW = 'graph = "Z -> Y -> R_Y"\nvariables = { Z = 2, Y = 2 }'


def parts(job):
    sent = []
    jobs.run(job, lambda **part: sent.append(part))
    return sent


def test_a_short_check_is_never_sent_as_the_verdict(monkeypatch):
    monkeypatch.setattr(jobs, "_GLANCE_SECONDS", (1e-9, 60))
    _, first, second = parts(jobs.Glance(text=SHADOW))
    assert (first["verdict"], second["verdict"]) == ("timed-out", "timed-out")
    assert first["html"] == ""
    assert "Generically identified" in second["html"]


def test_a_preview_that_is_stopped_says_nothing_of_the_model(monkeypatch):
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timer.function())
    monkeypatch.setattr(threading.Timer, "join", lambda timer: None)
    cells = parts(jobs.Previews(text=SHADOW, edges=[("Z", "R_Y", True)]))
    shown = [(cell["verdict"], cell["text"], cell["is_last"]) for cell in cells]
    assert shown == [("timed-out", "", is_last) for is_last in (False, False, True)]


def test_a_group_is_one_row_while_its_variables_are_alike():
    text = 'graph = "G -> {Y R_Y}; H -> Y; c -> R_Y"\ngroups = { G = ["a", "b"], H = ["c", "d"] }'
    causes = parts(jobs.Check(text=text))[0]["outline"]["causes"]
    assert causes == {"G": ["R_Y"], "c": ["R_Y"], "d": [], "Y": [], "R_Y": []}


def test_a_mistaken_query_leaves_the_picture_of_its_own_graph():
    _, picture, error = parts(jobs.Check(text='graph = "Y -> R_Y"\nquery = "P(Q)"'))
    assert "Y causes R_Y" in picture["picture"] and "no node Q" in error["error"]
