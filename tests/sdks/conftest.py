from pathlib import Path

# They need packages that only `make test-sdks` installs, and it names their file.
collect_ignore = [path.name for path in Path(__file__).parent.glob("test_*.py")]
