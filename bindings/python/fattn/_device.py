"""Devices, and the choice of the one that serves host arrays."""

import ctypes
import functools
import importlib.util
import json
import os
from pathlib import Path
from typing import Any

from . import _abi


class Device:
    def __init__(self, handle: int) -> None:
        self.handle = handle
        self.name: str = _abi.device_name(handle).decode()
        self.target: str = _abi.device_target(handle).decode()


@functools.cache
def _offer_pip_compilers() -> None:
    """pip keeps NVRTC off the loader's path. hipRTC lies beside the runtime, where the library looks."""
    nvidia = importlib.util.find_spec("nvidia")
    for package in (nvidia and nvidia.submodule_search_locations) or ():
        for folder in sorted({file.parent for file in Path(package).glob("*/lib/libnvrtc.so*")}):
            _abi.call("add_compiler_folder", os.fsencode(folder))


@functools.cache
def open_device(name: str | None) -> Device:
    _offer_pip_compilers()
    return Device(_abi.create("device_open", None if name is None else name.encode()))


@functools.cache
def open_target(target: str) -> Device:
    return Device(_abi.create("device_open_target", target.encode()))


host_device = "cpu"


def set_default_device(name: str | None) -> None:
    """Runs every later call on host arrays on "hip:N", "cuda:N" or "cpu"; None picks the best there is.

    The arrays are copied to a GPU and the results back, strides kept. Arrays that already live on a GPU are
    always used where they are. The setting holds for the whole process.
    """
    global host_device
    host_device = open_device(name).name


def default_device() -> str:
    """The device that serves host arrays: "cpu" until `set_default_device` names another."""
    return host_device


def system_info() -> dict[str, Any]:
    """The runtimes, compilers, devices and cache folder that the library finds, and what is missing."""
    _offer_pip_compilers()
    return dict(json.loads(ctypes.string_at(_abi.create("system_info"))))
