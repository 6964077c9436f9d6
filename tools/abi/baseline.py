"""The record of the ABI: each function and constant, and each struct as the C compiler lays it out."""

import os
import subprocess
import tempfile
from pathlib import Path

from header import NOTICE, ROOT, Header


def measure(header: Header) -> list[str]:
    """Asks the compiler, so that a mistake in reading the header cannot hide a change."""
    numbers = [f"FATTN_{name}" for name in header.macros]
    for name, constants in header.enums.items():
        numbers += [f"sizeof(fattn_{name})", *(f"FATTN_{one.name.upper()}" for one in constants)]
    for name, fields in header.structs.items():
        numbers += [f"sizeof(fattn_{name})"]
        for field in fields:
            numbers += [f"offsetof(fattn_{name}, {field.name})", f"sizeof(((fattn_{name}*)0)->{field.name})"]
    prints = "".join(f'printf("{number} = %ld\\n", (long)({number}));' for number in numbers)
    source = f"#include <stdio.h>\n#include <fattn.h>\nint main(void) {{ {prints} }}"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "measure")
        compiler = [os.environ.get("CC", "cc"), "-I", str(ROOT / "include"), "-xc", "-", "-o", str(program)]
        subprocess.run(compiler, input=source, text=True, check=True)
        return subprocess.check_output([program], text=True).splitlines()


def generate(header: Header) -> dict[str, str]:
    lines = [
        f"# {NOTICE}",
        "# Lines may be added. To change or remove one, raise FATTN_ABI_VERSION.",
        header.soname,
    ]
    lines += measure(header)
    for function in header.functions:
        lines += [
            f"{function.result} fattn_{function.name}({', '.join(one.type for one in function.parameters)})"
        ]
    return {"tools/abi/baseline.txt": "\n".join([*lines, ""])}
