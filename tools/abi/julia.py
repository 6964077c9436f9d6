"""The part of the Julia package that follows from the header."""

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

TYPES = {
    "void": "Cvoid",
    "int": "Cint",
    "float": "Float32",
    "int32_t": "Int32",
    "int64_t": "Int64",
    "size_t": "Csize_t",
    "fattn_status": "Int32",
    "fattn_dtype": "Dtype",
    "fattn_role": "Role",
    "const char*": "Cstring",
    "const char**": "Ref{Cstring}",
    "const fattn_tensor*": "Ptr{Tensor}",
}
CONVERSIONS = {"fattn_dtype": "dtype({})", "fattn_role": "role_named({})"}
RENAMED = {"merge": "merge_parts"}  # Base has a merge


def julia_type(name: str) -> str:
    return TYPES.get(name) or ("Ref{Ptr{Cvoid}}" if "**" in name else "Ptr{Cvoid}")


def raw_call(index: int, function: Function) -> str:
    names = [one.name for one in function.parameters]
    types = "".join(f"{julia_type(one.type)}," for one in function.parameters)
    call = ", ".join([f"symbol({index})", julia_type(function.result), f"({types})", *names])
    return f"fattn_{function.name}({', '.join(names)}) = ccall({call})"


def wrapper(function: Function) -> str:
    given = function.parameters[:-1] if function.operation else function.parameters[1:]
    names = ", ".join(one.name for one in given).replace("dtype", "type")
    arguments = ", ".join(
        CONVERSIONS.get(one.type, "{}").format(one.name.replace("dtype", "type")) for one in given
    )
    if function.operation:
        head = f"{RENAMED.get(function.operation, function.operation)}({names}; options...)"
        body = f"describe(handle -> fattn_{function.name}({arguments}, handle), options)"
    else:
        head = f"set!(desc::Descriptor, ::Val{{:{function.option}}}, {names})"
        body = f"check(fattn_{function.name}(desc, {arguments}))"
    doc = summary(function).strip()
    return f'\n"""\n    {head}\n\n{doc[0].upper()}{doc[1:]}\n"""\n{head} = {body}'


def generate(header: Header) -> dict[str, str]:
    lines = [f"# {NOTICE}", "", *(f"const {name} = {value}" for name, value in header.macros.items())]
    lines += [f'const SONAME = "{header.soname}"']
    for name, constants in header.enums.items():
        lines += ["", f'"The values of `fattn_{name}`."', f"@enum {camel(name)}::Int32 begin"]
        lines += [*(f"    {one.name.upper()} = {one.value}" for one in constants), "end"]
    lines += [""]
    for name, roles in (
        ("FORWARD", WRITTEN_FORWARD),
        ("BY_APPEND", WRITTEN_BY_APPEND),
        ("BACKWARD", WRITTEN_BACKWARD),
    ):
        lines += [f"const WRITTEN_{name} = ({', '.join(roles).upper()})"]
    lines += ["", "struct Tensor"]
    for field in header.structs["tensor"]:
        kind = f"NTuple{{{field.count},{julia_type(field.type)}}}" if field.count else julia_type(field.type)
        lines += [f"    {field.name}::{kind}"]
    lines += [
        "end",
        "",
        "const SYMBOL_NAMES = (",
        *(f"    :fattn_{one.name}," for one in header.functions),
        ")",
        "",
    ]
    lines += [raw_call(index, function) for index, function in enumerate(header.functions, 1)]
    lines += [wrapper(function) for function in header.functions if function.operation or function.option]
    return {"bindings/julia/src/abi.jl": "\n".join([*lines, ""])}
