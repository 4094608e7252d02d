"""What makes the tests fast must not be able to hide a failure."""

import marshal
import os
import runpy
import subprocess
import sys

import pytest
from lab.paths import CACHES, PROJECT


@pytest.mark.parametrize("statuses", [(0, 0, 0), (3, 0, 0), (0, 4, 0), (0, 0, 5)])
def test_side_by_side_fails_if_any_command_does(statuses):
    commands = [f"echo {number}; exit {status}" for number, status in enumerate(statuses)]
    done = subprocess.run([PROJECT / "tools/side-by-side.sh", *commands], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (max(statuses), "0\n1\n2\n")


def test_each_file_in_the_queue_runs_once_and_a_failure_shows(tmp_path):
    def lane(*files):
        env = os.environ | {"GPU_LAB_QUEUE": str(tmp_path / "queue"), "PYTHONPATH": str(PROJECT / "tests")}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "lab.shared_queue", "--rootdir=.", *files]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()[-1].partition(" in ")[0]

    (tmp_path / "test_a.py").write_text("def test_1(): pass\ndef test_2(): pass\n")
    (tmp_path / "test_b.py").write_text("def test_3(): assert False\n")
    assert lane("test_a.py") == (0, "2 passed")
    assert lane() == (1, "1 failed")
    (tmp_path / "test_c.py").write_text("import absent\n")
    assert lane() == (2, "1 error")


def test_kept_bytecode_goes_by_the_source_and_takes_the_new_file_name(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)
    compile_once = runpy.run_path(CACHES / "sitecustomize.py")["compile_once"]
    compile_once.__globals__["FOLDER"] = str(tmp_path)
    assert eval(compile_once(b"1 + 1", "a.py", "eval", dont_inherit=True)) == 2
    (kept,) = tmp_path.iterdir()
    assert eval(compile_once(b"1 + 2", "a.py", "eval", dont_inherit=True)) == 3

    kept.write_bytes(marshal.dumps(compile("'kept'", "a.py", "eval")))
    again = compile_once(b"1 + 1", "b.py", "eval", dont_inherit=True)
    assert (eval(again), again.co_filename) == ("kept", "b.py")
