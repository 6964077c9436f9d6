import pytest
from programs import ROOT, run


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Every test starts with no kernel cache."""
    monkeypatch.setenv("FATTN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    program = tmp_path_factory.mktemp("engine") / "engine"
    build = ROOT / "build"
    link = [f"-L{build}", "-lfattn", "-lm", f"-Wl,-rpath,{build}"]
    run("cc", "-std=c99", f"-I{ROOT}/include", ROOT / "bindings/c/engine.c", *link, "-o", program)
    return program
