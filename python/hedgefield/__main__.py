"""The `hedgefield` command."""

import signal
import sys

from . import _core


def main() -> None:
    # Python's own handler would hold Ctrl-C back until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_core.main(["hedgefield", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
