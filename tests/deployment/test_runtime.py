"""Finding the runtime and the compiler, and what is said when they are missing or fail."""

import itertools
import re
from pathlib import Path

import pytest
from programs import FATTN, ROOT, TINY, TINY_ON_GPU, report, rocm, run, simulated


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has an AMD GPU")
@pytest.mark.parametrize("version", [6, 7])
def test_the_real_runtime_has_every_symbol_and_no_gpu(version):
    hip = report(*rocm(version, "--runtime"), FATTN, "info")["hip"]
    assert hip["runtime"].keys() == {"path", "version", "gpus"}
    assert hip["runtime"]["version"].startswith(f"{version}.")
    assert hip["runtime"]["gpus"] == 0
    assert hip["compiler"]["path"].endswith(f"libhiprtc.so.{version}")
    assert "amdgpu" in hip["kernel_driver"]["problem"]
    assert "finds no GPU" in run(*rocm(version, "--runtime"), *TINY_ON_GPU, status=1).stderr


@pytest.mark.skipif("path" in report(FATTN, "info")["hip"]["compiler"], reason="this machine has ROCm")
def test_missing_libraries_are_named():
    assert "libamdhip64.so.7" in run(*TINY_ON_GPU, status=1).stderr
    only_runtime = {"LD_LIBRARY_PATH": ROOT / "build/simulator/hip7", "FATTN_SIM_ARCH": "gfx942"}
    assert "libhiprtc.so.7" in run(*TINY_ON_GPU, status=1, **only_runtime).stderr


def test_a_compiler_too_old_for_the_target_names_the_version_needed():
    result = run(*simulated("gfx950", "--rocm", 6), *TINY_ON_GPU, status=1)
    assert "gfx950, which needs ROCm 7.0" in result.stdout
    assert "ROCm 7.0" in report(*simulated("gfx950", "--rocm", 6), FATTN, "info")["devices"][0]["problem"]


def test_an_unknown_gpu_is_named_or_passed_over(tmp_path):
    source = Path(__file__).with_name("old_gpu.c")
    bound = re.findall(r'"(hip[A-Z]\w+)"', (ROOT / "src/runtime/hip.cpp").read_text())
    aliases = [f"-Wl,--defsym={name}=succeed" for name in bound if f"{name}(" not in source.read_text()]
    run("cc", "-shared", "-fPIC", source, *aliases, "-o", tmp_path / "libamdhip64.so.7")
    assert "gfx1010" in run(*TINY_ON_GPU, status=1, LD_LIBRARY_PATH=tmp_path).stderr
    assert "gfx1010" in report(FATTN, "info", LD_LIBRARY_PATH=tmp_path)["devices"][0]["problem"]
    assert report(FATTN, "bench", *TINY, LD_LIBRARY_PATH=tmp_path)["device"] != "hip:0"


@pytest.mark.parametrize("variable", ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"])
def test_visible_devices(variable):
    devices = report(*simulated("gfx942,gfx1100"), FATTN, "info", **{variable: 1})["devices"]
    assert [(each["name"], each["target"]) for each in devices if "hip" in each["name"]] == [
        ("hip:0", "gfx1100")
    ]


def test_an_unusable_tmpdir_is_named():
    result = run(*simulated("gfx942", "--rocm", 6), *TINY_ON_GPU, status=1, TMPDIR="/dev/null/tmp")
    assert "TMPDIR" in result.stdout


@pytest.mark.slow
def test_each_hip_call_may_fail(engine):
    successes = 0
    for call in itertools.count(1):
        result = run(*simulated(), engine, "hip:0", 3, status=None, FATTN_SIM_FAIL_CALL=call)
        assert result.returncode == 0 or (result.returncode == 1 and "failed" in result.stderr), result.stderr
        successes = successes + 1 if result.returncode == 0 else 0
        if successes == 20:  # past the last call
            break
    assert call > 50
