"""The store can be placed outside a checkout that cannot be written to."""


def test_the_store_is_where_the_variable_says(project, server, monkeypatch):
    project.suite()
    project.write(".backslide", "In the way, as a read-only folder is.")
    assert "BACKSLIDE_STORE" in project.cli("run").err
    monkeypatch.setenv("BACKSLIDE_STORE", str(project.root.parent / "cache/store"))
    assert [project.cli(command).code for command in ("run", "run", "report")] == [0, 0, 0]
    assert len(server.requests) == 1
