"""Hands over to the native `plait` command."""

import os
import signal
import sys

from plait._installation import prefix


def main() -> None:
    # Python ignores these, and the programs that `plait run` starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(prefix() / "bin/plait", ["plait", *sys.argv[1:]])


if __name__ == "__main__":
    main()
