"""--device hip:0 runs the tests on a GPU, staged from the host unless PyTorch sees that GPU."""

import os

import pytest
import torch

import fattn

# Four CPU devices for the sharding tests; on a GPU, room for PyTorch beside JAX.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="hip:N, cuda:N or cpu")


@pytest.fixture(autouse=True)
def device(request):
    name = request.config.getoption("--device")
    fattn.set_default_device(name)
    torch.manual_seed(0)
    native = name != "cpu" and torch.cuda.is_available()
    torch.set_default_device(f"cuda:{name.partition(':')[2]}" if native else None)
    return name


@pytest.fixture
def dtype():
    return torch.bfloat16
