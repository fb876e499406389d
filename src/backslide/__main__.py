"""`python -m backslide`."""

import sys

from backslide.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
