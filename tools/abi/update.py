#!/usr/bin/env python3
"""Rewrites the ABI baseline and the generated part of each binding from include/fattn.h."""

import argparse
import difflib
import sys

import baseline
import go
import julia
import rust
from header import ROOT, read_header


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing; show what differs, and fail if any does"
    )
    check = parser.parse_args().check
    header = read_header()
    files = baseline.generate(header) | rust.generate(header) | go.generate(header) | julia.generate(header)
    differences: list[str] = []
    for name, text in files.items():
        if check:
            committed = (ROOT / name).read_text().splitlines()
            differences += difflib.unified_diff(
                committed, text.splitlines(), name, "fattn.h", n=0, lineterm=""
            )
        else:
            (ROOT / name).write_text(text)
    if differences:
        sys.exit("\n".join([*differences, "fattn.h has changed. If that is meant, run tools/abi/update.py"]))


if __name__ == "__main__":
    main()
