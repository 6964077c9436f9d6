"""Lets x86-64 libraries built against glibc 2.38 load on an older one. Usage: lower_glibc.py LIBRARY...

All that the ROCm libraries take from 2.38 is the C23 spelling of strtol, sscanf and their kin, which also
accepts "0b" prefixes. Binding those imports to the classic functions spares every test a second C library.
"""

import re
import struct
import sys
from pathlib import Path

SHT_GNU_VERNEED = 0x6FFFFFFE


def lower(image: bytearray) -> None:
    (table,) = struct.unpack_from("<Q", image, 0x28)
    entry_size, count = struct.unpack_from("<HH", image, 0x3A)
    sections = [struct.unpack_from("<4xI16xQQII", image, table + i * entry_size) for i in range(count)]
    for kind, need, _, link, library_count in sections:
        if kind != SHT_GNU_VERNEED:
            continue
        _, strings, strings_size, _, _ = sections[link]
        names = bytes(image[strings : strings + strings_size])
        # Only the prefix is overwritten: the linker may have shared the rest with another name.
        for match in re.finditer(rb"__isoc23_(\w{1,8}\0)", names):
            start = strings + match.start()
            image[start : start + len(match[1])] = match[1]
        for _ in range(library_count):
            version_count, first, following = struct.unpack_from("<2xH4xII", image, need)
            versions, entry = {}, need + first
            for _ in range(version_count):
                name, step = struct.unpack_from("<8xII", image, entry)
                versions[names[name : names.index(0, name)]] = entry
                entry += step
            if b"GLIBC_2.38" in versions:
                new, old = versions[b"GLIBC_2.38"], versions[b"GLIBC_2.2.5"]
                for field in (0, 8):  # the version's hash and its name
                    image[new + field : new + field + 4] = image[old + field : old + field + 4]
            need += following


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        contents = bytearray(path.read_bytes())
        lower(contents)
        path.write_bytes(contents)
