"""A cache warmed on a machine with no GPU, and then met as a deployment meets it."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from programs import FATTN, ROOT, compiled, loaded, report, rocm, run

HERE = Path(__file__).parent
WARMUP = [*rocm(7), FATTN, "warmup"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


@pytest.fixture
def image():
    """Copies of the libraries, at another path that any user can read."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        compiler = Path(report(*rocm(7), FATTN, "info")["hip"]["compiler"]["path"]).parent
        for library in [
            *compiler.iterdir(),
            *ROOT.glob("build/simulator/hip7/*"),
            ROOT / "build/libfattn.so.0",
        ]:
            shutil.copy(library, folder)
        yield folder


def run_deployed(image, cache, *command):
    shutil.copytree(cache, image / "kernels")
    run("chmod", "-R", "a-w", image / "kernels")
    gpu = {"FATTN_SIM_ARCH": "gfx942:sramecc+:xnack-", "FATTN_SIM_COMPUTE_UNITS": 2, "FATTN_SIM_ROCM": 7}
    result = run(*command, LD_LIBRARY_PATH=image, FATTN_CACHE_DIR=image / "kernels", HOME=None, **gpu)
    assert compiled(result) == []
    return loaded(result)


@needs_root
def test_the_c_example_from_a_recorded_manifest(engine, image, cache, tmp_path):
    manifest = tmp_path / "plans.json"
    run(engine, "cpu", 5, FATTN_RECORD_MANIFEST=manifest)
    run(*WARMUP, "--arch", "GFX942", "--manifest", manifest)
    program = shutil.copy(engine, image)
    assert run_deployed(image, cache, *AS_NOBODY, program, "hip:0", 124, 1, 60, 17)


@needs_root
def test_transformers_from_its_config(image, cache):
    run(*WARMUP, "--arch", "gfx942:xnack-", "--config", HERE / "config.json")
    assert run_deployed(image, cache, ROOT / "build/venv/bin/python", HERE / "generate_as_nobody.py", HERE)


def test_a_failed_kernel_is_named_and_the_rest_are_kept(tmp_path):
    manifest = tmp_path / "plans.json"
    manifest.write_text('{"operation": "merge", "dtype": "f16", "value_dim": 64}')
    command = [*rocm(6), FATTN, "warmup", "--arch", "gfx950,gfx1100", "--manifest", manifest]
    result = report(*command, status=1)
    assert [failure["kernel"][:6] for failure in result["failures"]] == ["gfx950"]
    assert result["failures"][0]["wanted_by"] == str(manifest)
    assert [kernel[:7] for kernel in result["kernels"]] == ["gfx1100"]
    assert report(*command, status=1)["compiled"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--arch", "gfx803", "--heads", 1, "--dim", 32], "gfx803"),
        (["--arch", "gfx942"], "--manifest"),
        (["--arch", "gfx942", "--manifest", "absent.json"], "absent.json: No such file"),
        (
            ["--arch", "gfx942", "--manifest", HERE / "config.json"],
            'config.json: the field "heads" is missing',
        ),
        (["--arch", "gfx942", "--heads", 1, "--dim", 32, "--dtype", "f32"], "f32"),
        (["--arch", "gfx942", "--heads", 1, "--dim", 512], "512"),
    ],
)
def test_bad_requests_compile_nothing(arguments, message):
    result = run(*WARMUP, *arguments, status=1)
    assert message in result.stderr
    assert compiled(result) == []
