"""`python -m dragoman`, the form that torchrun needs."""

import sys

from dragoman.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
