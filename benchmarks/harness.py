"""What the benchmarks share: their options, their text, and processes that are measured by themselves.

It imports nothing of Dragoman, since a peer's Python loads it too.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T5, FIREFOX = "google-t5/t5-small", "firefox:en-pt"
DRAGOMAN = [sys.executable, "-m", "dragoman"]
_MAXRSS_PER_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10

Result = TypeVar("Result")


def make_parser(description: str, model: str | None = None, threads: int = 2) -> argparse.ArgumentParser:
    """With a default `model`, it has the options that say what to translate with."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if model:
        parser.add_argument("--model", default=model, help="default: %(default)s")
        parser.add_argument("--to", help="default: the model's first target language")
        parser.add_argument("--threads", type=int, default=threads, help="default: %(default)s")
    return parser


def add_source(parser: argparse.ArgumentParser, lines: int | None = None) -> None:
    parser.add_argument("source", type=Path, help="English sentences, one a line")
    parser.add_argument("--lines", type=int, default=lines, help="use this many, evenly spaced")


def read_lines(path: Path, count: int | None = None) -> list[str]:
    """Only a line feed ends a line, so that two aligned files stay aligned."""
    return spread(path.read_bytes().decode().removesuffix("\n").split("\n"), count)


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def spread(lines: list[str], count: int | None) -> list[str]:
    """So many of the lines, evenly spaced."""
    return lines[:: max(1, len(lines) // count)][:count] if count else lines


def count_words(lines: Iterable[str]) -> int:
    return sum(len(line.split()) for line in lines)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would also count the parent's memory before the exec.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_PER_MEGABYTE


def in_own_process(function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.processor_seconds:.2f} processor s, {self.megabytes:.0f} MB"


def run_command(*command: object, folder: Path | None = None) -> Cost:
    """What a command costs, start-up included. Its output is shown only if it fails."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{' '.join(process.args)} failed:\n{output.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MAXRSS_PER_MEGABYTE)
