"""What the summary makes of many failures, of one, and of none."""

QUERIES = [{"query": f"Question {n}"} for n in range(3)]


def test_format_failures_across_files_are_one_contract_break(project, server):
    for name in ("billing", "orders"):
        project.write(f"cases/{name}.jsonl", QUERIES)
    project.suite("cases", "Output only JSON.", expect={"json": True})
    project.commit()
    project.write("prompt.txt", "Format nicely.")
    project.commit("Make answers prettier")
    server.answers("```json\n{}\n```")
    ran = project.json("run")
    (cluster,) = ran.result["clusters"]
    assert "one contract break across 2 case files, not 6 bugs" in cluster["summary"]
    assert "code fence" in cluster["summary"] and "Make answers prettier" in cluster["advice"]


def test_a_lone_fabrication_is_shown_in_full(project, server):
    project.suite(QUERIES)
    long = "\n".join([*(f"A line about {word}." for word in "abcdefgh"), "It is ORD-99812."])
    server.script = lambda asked: long if asked.user.endswith("1") else "Fine."
    out = project.cli("run").out
    assert "Only one case" in out and all(line in out for line in long.split("\n"))


def test_failures_cluster_by_cause_and_not_by_their_figures(project, server):
    project.suite(QUERIES, expect={"max_words": 1})
    server.script = lambda asked: "word " * (2 + int(asked.user[-1]))
    (cluster,) = project.json("run").result["clusters"]
    assert cluster["summary"] == "too many words (3 cases)"


def test_a_mode_is_never_tested_unless_it_does_not_apply(project):
    project.suite()
    assert "safety" in project.json("run").result["never_tested"]
    project.suite(not_applicable="safety")
    assert "safety" not in project.json("run").result["never_tested"]
