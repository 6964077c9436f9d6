"""The disk cache as processes meet it."""

import pytest
from programs import FATTN, ROOT, TINY_ON_GPU, compiled, finish, loaded, report, run, simulated, start

WORK = [*simulated(), *TINY_ON_GPU]


def test_a_damaged_entry_is_compiled_again(cache):
    (name,) = compiled(run(*WORK))
    entry = cache / name
    sound = entry.read_bytes()
    middle = len(sound) // 2
    for damaged in (b"", sound[:middle], sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :]):
        entry.write_bytes(damaged)
        assert report(FATTN, "cache", "verify", status=1)["damaged"] == [name]
        assert compiled(run(*WORK)) == [name]
        assert entry.read_bytes() == sound
    assert compiled(run(*WORK)) == []


def test_another_compiler_has_its_own_entries():
    first = compiled(run(*WORK))
    second = compiled(run(*simulated("gfx942", "--rocm", 6), *TINY_ON_GPU))
    assert first and second and first != second


def test_a_killed_process_blocks_nobody():
    processes = [start(*WORK) for _ in range(8)]
    for line in processes[0].stderr:
        if "comgr is" in line:  # it is about to compile
            break
    processes[0].kill()
    finish(processes[0], status=-9)
    for process in processes[1:]:
        finish(process)
    assert compiled(run(*WORK)) == []


def test_lengths_do_not_multiply_kernels():
    script = """if True:
        import sys, fattn, numpy as np
        fattn.set_default_device("hip:0")
        for length in range(1, 301, int(sys.argv[1])):
            starts = np.cumsum([0, length] + [1] * (length % 8), dtype=np.int32)
            x = np.ones((starts[-1], 1, 32), np.float16)
            out = fattn.attention(x, x, x, cu_seqlens_q=starts, cu_seqlens_k=starts, window=(4, 0))
            assert (out == 1).all()
    """
    command = [*simulated("gfx942", "--checks", "none"), ROOT / "build/venv/bin/python", "-c", script]
    assert 1 <= len(compiled(run(*command, 1))) <= 4
    assert compiled(run(*command, 29)) == []


@pytest.mark.parametrize("folder", [None, "/dev/null/cache"])
def test_without_a_usable_folder_kernels_stay_in_memory(folder):
    nowhere = ["env", "-u", "HOME", "-u", "XDG_CACHE_HOME"]
    result = run(*simulated(), *nowhere, *TINY_ON_GPU, FATTN_CACHE_DIR=folder)
    assert "in memory only" in result.stderr


def test_a_folder_that_others_can_write_is_refused_aloud(cache):
    run(*WORK)
    cache.chmod(0o777)
    assert loaded(run(*WORK)) == []
    assert "chmod go-w" in run(*WORK, FATTN_LOG=None).stderr
    assert "chmod go-w" in report(FATTN, "info")["cache"]["problem"]


def test_a_bad_limit_is_refused():
    assert (
        "FATTN_CACHE_LIMIT_MB is '1G'"
        in run(FATTN, "cache", "list", status=1, FATTN_CACHE_LIMIT_MB="1G").stderr
    )


def test_list_prune_and_clear(cache):
    (name,) = compiled(run(*WORK))
    (cache / "notes.txt").write_text("mine")
    (cache / name.replace("gfx942", "gfx90a")).write_text("damaged")
    assert len(report(FATTN, "cache", "list")["entries"]) == 2
    assert [entry["name"] for entry in report(FATTN, "cache", "prune")["entries"]] == [name]
    assert report(FATTN, "cache", "clear")["removed"] == 1
    assert [path.name for path in cache.iterdir()] == ["notes.txt"]


def test_source_and_code_can_be_dumped(tmp_path):
    run(*WORK, FATTN_DUMP_DIR=tmp_path)
    assert "struct Config" in next(tmp_path.glob("*.cpp")).read_text()
    assert next(tmp_path.glob("*.hsaco")).read_bytes().startswith(b"\x7fELF")
