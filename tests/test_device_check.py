import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "device_check.py"


def test_the_checks_of_make_test_gpu_pass_on_the_cpu():
    run = subprocess.run(
        [sys.executable, SCRIPT, "--device", "cpu", "--quick"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    verdicts = [line.split()[0] for line in run.stdout.splitlines()[1:]]
    assert verdicts == ["ok"] * 9 + ["speed"] * 5
