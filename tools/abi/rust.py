"""The part of the Rust crate that follows from the header."""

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
    "float": "f32",
    "int32_t": "i32",
    "int64_t": "i64",
    "size_t": "usize",
    "fattn_dtype": "Dtype",
    "fattn_role": "Role",
}
RAW = PUBLIC | {
    "void": "()",
    "int": "c_int",
    "fattn_status": "i32",
    "const char*": "*const c_char",
    "const char**": "*mut *const c_char",
    "const void*": "*const c_void",
    "const fattn_tensor*": "*const RawTensor",
}


def raw_type(name: str) -> str:
    return RAW.get(name) or "*mut " * name.count("*") + "c_void"


def method(function: Function) -> str:
    given = function.parameters[:-1] if function.operation else function.parameters[1:]
    parameters = ", ".join(f"{one.name}: {PUBLIC[one.type]}" for one in given)
    arguments = ", ".join(one.name + (".into()" if one.type == "int" else "") for one in given)
    if function.operation:
        head = f"{function.operation}({parameters})"
        body = f"Self::create(|api, handle| unsafe {{ (api.{function.name})({arguments}, handle) }})"
    else:
        head = f"{function.option}(self, {parameters})"
        body = f"self.set(|api, handle| unsafe {{ (api.{function.name})(handle, {arguments}) }})"
    doc = summary(function).strip()
    return f"    /// {doc[0].upper()}{doc[1:]}\n    pub fn {head} -> Result<Self> {{ {body} }}"


def generate(header: Header) -> dict[str, str]:
    lines = [f"// {NOTICE}", "#![allow(rustdoc::broken_intra_doc_links)]", ""]
    lines += ["use crate::{Descriptor, Result};", "use std::ffi::{c_char, c_int, c_void};", ""]
    lines += [f"pub const ABI_VERSION: i32 = {header.macros['ABI_VERSION']};"]
    lines += [f"pub const MAX_RANK: usize = {header.macros['MAX_RANK']};"]
    lines += [f'pub const SONAME: &str = "{header.soname}";']
    for name, constants in header.enums.items():
        lines += [
            "",
            f"/// The values of `fattn_{name}`.",
            "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]",
        ]
        lines += ["#[repr(i32)]", "#[non_exhaustive]", f"pub enum {camel(name)} {{"]
        for one in constants:
            lines += [
                f"    /// `FATTN_{one.name.upper()}`. {one.doc}".rstrip(),
                f"    {camel(one.name)} = {one.value},",
            ]
        lines += ["}"]
    lines += [""]
    statuses = ", ".join(f"Status::{camel(one.name)}" for one in header.enums["status"])
    lines += [f"pub const STATUSES: &[Status] = &[{statuses}];"]
    for name, roles in (
        ("FORWARD", WRITTEN_FORWARD),
        ("BY_APPEND", WRITTEN_BY_APPEND),
        ("BACKWARD", WRITTEN_BACKWARD),
    ):
        lines += [
            f"pub const WRITTEN_{name}: &[Role] = &[{', '.join(f'Role::{camel(role)}' for role in roles)}];"
        ]
    lines += ["", "#[derive(Clone, Copy, Debug)]", "#[repr(C)]", "pub struct RawTensor {"]
    for field in header.structs["tensor"]:
        kind = f"[{raw_type(field.type)}; {field.count}]" if field.count else raw_type(field.type)
        lines += [f"    pub {field.name}: {kind},"]
    lines += ["}", "", "functions! {"]
    for function in header.functions:
        types = ", ".join(raw_type(one.type) for one in function.parameters)
        lines += [f"    {function.name}({types}) -> {raw_type(function.result)};"]
    lines += ["}", "", "impl Descriptor {"]
    lines += [method(function) for function in header.functions if function.operation or function.option]
    return {"bindings/rust/src/abi.rs": "\n".join([*lines, "}", ""])}
