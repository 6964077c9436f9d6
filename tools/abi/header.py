"""Reads include/fattn.h, which keeps to a plain subset of C, into values."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "Code generated from include/fattn.h by tools/abi/update.py. DO NOT EDIT."

# What the header says only in prose. Bindings copy these back from a device.
WRITTEN_FORWARD = ("out", "lse", "dropout_mask", "residual_out", "out1", "dropout_mask1")
WRITTEN_BY_APPEND = ("k", "v")
WRITTEN_BACKWARD = (
    "dq",
    "dk",
    "dv",
    "dbias",
    "dsinks",
    "dx",
    "dx1",
    "dweight",
    "dweight1",
    "dbias1",
    "dresidual",
)

COMMENT = r"/\*(?:(?!\*/).)*\*/"


@dataclass(frozen=True)
class Constant:
    name: str  # in lower case, without the prefix
    value: int
    doc: str


@dataclass(frozen=True)
class Variable:
    type: str
    name: str
    count: int | None = None  # of an array


@dataclass(frozen=True)
class Function:
    name: str  # without the prefix
    result: str
    parameters: tuple[Variable, ...]
    doc: str

    @property
    def option(self) -> str | None:
        """What a descriptor's setter sets."""
        return self.name.partition("_set_")[2] or None

    @property
    def operation(self) -> str | None:
        """What a descriptor's constructor describes."""
        creates = bool(self.parameters) and self.parameters[-1].type == "fattn_desc**"
        return self.name.removesuffix("_create") if creates else None


@dataclass(frozen=True)
class Header:
    soname: str
    macros: dict[str, int]
    enums: dict[str, list[Constant]]
    structs: dict[str, list[Variable]]
    functions: list[Function]


def camel(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def prose(comment: str) -> str:
    return " ".join(re.sub(r"^/\*|\*/$|\n\s*\*(?!/)", " ", comment).split())


def read_variable(text: str, macros: dict[str, int]) -> Variable:
    match = re.fullmatch(r"(.+?) ?(\w+)(?:\[FATTN_(\w+)\])?", " ".join(text.split()))
    if not match:
        raise ValueError(f"fattn.h: cannot read the declaration {text!r}")
    return Variable(match[1], match[2], macros[match[3]] if match[3] else None)


def read_constants(body: str) -> list[Constant]:
    body = re.sub(rf"^ *{COMMENT}", "", body, flags=re.S | re.M)
    return [
        Constant(name.lower(), int(value), re.sub(r"^\?", "Optional:", prose(comment)))
        for name, value, comment in re.findall(rf"FATTN_(\w+) = (\d+),? *({COMMENT})?", body, re.S)
    ]


def read_functions(text: str, macros: dict[str, int]) -> list[Function]:
    pattern = rf"^(?:({COMMENT})\n)?(\w[\w *]*?) ?fattn_(\w+)\(([^)]*)\); *({COMMENT})?"
    return [
        Function(
            name,
            result,
            tuple(read_variable(one, macros) for one in parameters.split(",") if one != "void"),
            f"{prose(before)} {prose(after)}".strip(),
        )
        for before, result, name, parameters, after in re.findall(pattern, text, re.S | re.M)
    ]


def read_header() -> Header:
    text = (ROOT / "include/fattn.h").read_text()
    macros = {name: int(value) for name, value in re.findall(r"^#define FATTN_(\w+) (\d+)$", text, re.M)}

    def bodies(kind: str) -> list[tuple[str, str]]:
        return re.findall(rf"typedef {kind} fattn_(\w+) \{{(.*?)\}}", text, re.S)

    def fields(body: str) -> list[Variable]:
        return [read_variable(one, macros) for one in re.sub(COMMENT, "", body, flags=re.S).split(";")[:-1]]

    return Header(
        "libfattn.so." + (ROOT / "VERSION").read_text().partition(".")[0],
        macros,
        {name: read_constants(body) for name, body in bodies("enum")},
        {name: fields(body) for name, body in bodies("struct")},
        read_functions(text, macros),
    )


def summary(function: Function) -> str:
    """A doc comment for a constructor or a setter, less its subject."""
    action = f"describes {function.operation}" if function.operation else f"sets {function.option}"
    return f"{action.replace('_', ' ')}, as `fattn_{function.name}` does. {function.doc}"
