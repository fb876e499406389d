"""`backslide compare`, end to end, against a scripted server."""

CASES = [{"id": name, "query": f"About {name}"} for name in ("a", "b", "c")]


def test_one_broken_case_is_confirmed_and_a_rerun_is_free(project, server):
    project.suite(CASES, "Old.", expect={"never_say": "Globex"})
    project.commit()
    project.write("prompt.txt", "New.")
    server.script = lambda a: "Try Globex." if (a.system, a.user) == ("New.", "About b") else "Ok."

    ran = project.json("compare")

    assert (ran.code, ran.result["verdict"], ran.ids("regressions")) == (1, "review", ["b"])
    assert 'instruction: b: says "Globex" (5 of 5 reruns)' in ran.out
    assert ran.result["calls"]["made"] == len(server.requests) == 16
    again = project.json("compare")
    assert (again.code, again.result["calls"]["made"]) == (1, 0)
