"""What checks need from outside. A check's fourth parameter names a module here.

Each module has `create(engine)`, which is called once a run, before any call is paid for if a
selected case needs it. If what it returns has an async `close()`, that is called at the end.
"""
