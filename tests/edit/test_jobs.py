from symident.edit import jobs

SHADOW = 'graph = "Z -> Y -> R_Y"\nvariables = { Z = 2, Y = 2 }'


def parts(job):
    sent = []
    jobs.run(job, lambda **part: sent.append(part))
    return sent


def test_a_time_out_is_not_sent_as_a_verdict(monkeypatch):
    monkeypatch.setattr(jobs, "_CHECK_SECONDS", (1e-9, 60))
    monkeypatch.setattr(jobs, "_PREVIEW_SECONDS", (1e-9,))
    first, last = (part for part in parts(jobs.Check(text=SHADOW)) if "verdict" in part)
    assert (first["verdict"], first["html"], first["is_last"]) == ("timed-out", "", False)
    assert (last["verdict"], last["is_last"]) == ("generic", True)
    (cell,) = parts(jobs.Previews(text=SHADOW, edges=[("Z", "R_Y", True)]))
    assert (cell["verdict"], cell["text"]) == ("timed-out", "")


def test_a_group_is_one_row_while_its_variables_are_alike():
    text = 'graph = "G -> {Y R_Y}; H -> Y; c -> R_Y"\ngroups = { G = ["a", "b"], H = ["c", "d"] }'
    causes = parts(jobs.Check(text=text))[0]["outline"]["causes"]
    assert causes == {"G": ["R_Y"], "c": ["R_Y"], "d": [], "Y": [], "R_Y": []}
