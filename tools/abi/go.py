"""The part of the Go module that follows from the header."""

from header import (
    NOTICE,
    WRITTEN_BACKWARD,
    WRITTEN_BY_APPEND,
    WRITTEN_FORWARD,
    Function,
    Header,
    camel,
    summary,
)

PUBLIC = {
    "int": "bool",
    "float": "float32",
    "int32_t": "int",
    "int64_t": "int",
    "fattn_dtype": "Dtype",
    "fattn_role": "Role",
}
FIELDS = {"void*": "uintptr", "int32_t": "int32", "int64_t": "int64"}
CONVERSIONS = {"int": "flag", "int32_t": "saturate"}
ACRONYMS = {
    "ok",
    "lse",
    "rng",
    "rms",
    "dq",
    "dk",
    "dv",
    "dx",
    "dx1",
    "dlse",
    "bf16",
    "e4m3fn",
    "e4m3fnuz",
    "e5m2",
}


def exported(name: str) -> str:
    words = (word.upper() if word in ACRONYMS else word.capitalize() for word in name.split("_"))
    return "".join(words).replace("Ids", "IDs")


def local(name: str) -> str:
    return name[0] + camel(name)[1:]


def c_type(name: str) -> str:
    """Addresses cross as integers: Go's collector must never take a device's address for one of its own."""
    if name == "const fattn_tensor*":
        return "const void*"
    if "char" in name:
        return name
    if "*" in name:
        return "uintptr_t" + "*" * (name.count("*") - 1)
    return "int32_t" if name.startswith("fattn_") else name


def trampoline(index: int, function: Function) -> str:
    result = c_type(function.result)
    parameters = ", ".join(f"{c_type(one.type)} {one.name}" for one in function.parameters) or "void"
    arguments = ", ".join(one.name for one in function.parameters)
    call = f"(({result} (*)({parameters}))fattn_go_symbols[{index}])({arguments});"
    return (
        f"static inline {result} {function.name}_({parameters}) {{ {'return ' * (result != 'void')}{call} }}"
    )


def method(function: Function) -> str:
    given = function.parameters[:-1] if function.operation else function.parameters[1:]
    parameters = ", ".join(f"{local(one.name)} {PUBLIC[one.type]}" for one in given)
    arguments = ", ".join(
        f"{CONVERSIONS.get(one.type, 'C.' + c_type(one.type))}({local(one.name)})" for one in given
    )
    name = exported(function.operation or function.option or "")
    if function.operation:
        head = f"{name}({parameters})"
        start, call = "Descriptor{}", f"C.{function.name}_({arguments}, h)"
    else:
        head = f"(d Descriptor) {name}({parameters})"
        start, call = "d", f"C.{function.name}_(*h, {arguments})"
    body = f"{start}.then(func(h *handle) status {{\n\t\treturn {call}\n\t}})"
    return f"\n// {name} {summary(function).strip()}\nfunc {head} Descriptor {{\n\treturn {body}\n}}"


def generate(header: Header) -> dict[str, str]:
    c_lines = [f"// {NOTICE}", "// clang-format off", "#include <stddef.h>", "#include <stdint.h>", ""]
    c_lines += [f"extern void* fattn_go_symbols[{len(header.functions)}];", ""]
    c_lines += [trampoline(index, function) for index, function in enumerate(header.functions)]

    lines = [f"// {NOTICE}", "", "package fattn", "", '// #include "abi.h"']
    lines += [f"// void* fattn_go_symbols[{len(header.functions)}];", 'import "C"', ""]
    lines += [
        f"const abiVersion = {header.macros['ABI_VERSION']}",
        f"const maxRank = {header.macros['MAX_RANK']}",
    ]
    lines += [f'const soname = "{header.soname}"']
    for name, constants in header.enums.items():
        lines += [
            "",
            f"// {camel(name)} is a value of fattn_{name}.",
            f"type {camel(name)} int32",
            "",
            "const (",
        ]
        for one in constants:
            lines += [f"\t// {exported(one.name)} is FATTN_{one.name.upper()}. {one.doc}".rstrip()]
            lines += [f"\t{exported(one.name)} {camel(name)} = {one.value}"]
        lines += [")"]
    lines += [""]
    for name, roles in (
        ("Forward", WRITTEN_FORWARD),
        ("ByAppend", WRITTEN_BY_APPEND),
        ("Backward", WRITTEN_BACKWARD),
    ):
        lines += [f"var written{name} = []Role{{{', '.join(map(exported, roles))}}}"]
    lines += [
        "",
        "// Tensor names memory of a device. It is laid out as fattn_tensor.",
        "type Tensor struct {",
    ]
    width = max(len(field.name) for field in header.structs["tensor"])
    for field in header.structs["tensor"]:
        lines += [f"\t{field.name:{width}} {f'[{field.count}]' if field.count else ''}{FIELDS[field.type]}"]
    lines += [
        "}",
        "",
        "var symbolNames = []string{",
        *(f'\t"fattn_{one.name}",' for one in header.functions),
        "}",
    ]
    lines += [method(function) for function in header.functions if function.operation or function.option]
    return {"bindings/go/abi.go": "\n".join([*lines, ""]), "bindings/go/abi.h": "\n".join([*c_lines, ""])}
