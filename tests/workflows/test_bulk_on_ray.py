"""Ray looks for outside hosts by default, so it runs only where there is no network but loopback."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.models import random_model

from dragoman.cli.main import main

# With process ids of its own too, nothing of the cluster outlives the test or sees another Ray.
ISOLATED = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]


def can_isolate():
    try:
        return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


@pytest.mark.skipif(not can_isolate(), reason="no network namespace can be made here")
@pytest.mark.slow
def test_two_nodes_that_lose_a_worker_give_the_bytes_of_translate(tmp_path, capsys, monkeypatch):
    random_model(tmp_path / "model")
    generator = random.Random(0)
    shards = {tmp_path / "a.txt": 2700, tmp_path / "b.txt": 3, tmp_path / "c.txt": 1500}
    for path, rows in shards.items():
        path.write_text("".join("".join(generator.choices("etaoin ", k=8)) + "\n" for _ in range(rows)))
    monkeypatch.chdir(tmp_path)
    flags = ["--model", "model", "--beam", "1", "--exact"]
    scenario = [sys.executable, Path(__file__).with_name("ray_scenario.py")]
    with tempfile.TemporaryDirectory() as short:  # A socket's path has at most 107 bytes.
        job = ["bulk", *shards, "--out", tmp_path / "out", *flags]
        run = subprocess.run(
            [*ISOLATED, "env", f"RAY_TMPDIR={short}", *scenario, tmp_path, *job],
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert run.returncode == 0, run.stderr[-3000:]
    report = json.loads(run.stdout.splitlines()[-1])
    assert report["status"] == 0, run.stderr[-3000:]

    workers, nodes = zip(*report["loads"], strict=True)
    assert len(set(nodes)) == 2
    assert len(workers) == len(set(workers)) <= 3  # One on each node, and the killed one's successor.

    for path in shards:
        assert main(["translate", "-i", str(path), "-o", str(tmp_path / "expected.txt"), *flags]) == 0
        assert (tmp_path / "out" / path.name).read_bytes() == (tmp_path / "expected.txt").read_bytes()
    warned = [line for line in run.stderr.splitlines() if line.startswith("warning: ")]
    assert warned == capsys.readouterr().err.splitlines()
