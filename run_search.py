"""The same as `ensemble-search run`."""

import sys

from ensemble_search.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
