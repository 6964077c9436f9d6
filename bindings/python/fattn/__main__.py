"""The `fattn` command: the native program that ships beside the library."""

import os
import sys

from ._abi import NATIVE_FOLDER


def main() -> None:
    os.execv(NATIVE_FOLDER / "fattn", ["fattn", *sys.argv[1:]])


if __name__ == "__main__":
    main()
