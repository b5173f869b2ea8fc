"""The paper's models on one GPU, unattended and with no network. `make paper-gpu` runs it.

    python benchmarks/paper_gpu.py --data data --out runs/paper-gpu

Each part leaves PART.md in --out, and report.md joins them. No part needs another, so each can run on a fresh
machine. A part that is done is skipped, and one that was stopped goes on from its last save in --work.
docs/paper-gpu.md lists the parts and the files that they read.
"""

import argparse
import gzip
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import harness

MIXED = ("news2008-2018", "europarl", "wiki-geneval", "chat", "tatoeba")
PART_SECONDS, ALL_SECONDS, SECONDS_TO_SAVE = 420, 1410, 30
DONE = "Done in"
SCRIPT = Path(__file__).with_name("paper_gpu_parts.py")
_TOY_LINES = 60


def _sides(*stems: str) -> tuple[str, ...]:
    return tuple(f"{stem}.{language}" for stem in stems for language in ("en", "de"))


PARTS = {
    "checks": (),
    "speed": _sides("mixed-en-de/news2008-2018"),
    "multi30k": _sides("multi30k/train", "multi30k/val", "multi30k/test2016"),
    "mixed": _sides(
        *(f"mixed-en-de/{name}" for name in MIXED), "wmt14/newstest2013.en-de", "wmt14/newstest2014.en-de"
    ),
    "parser": ("treebank/craft.train.trees", "treebank/craft.dev.trees"),
}
"""The files that each reads, from the folder of data. Each may also be there with `.gz` after its name."""


def read_data(data: Path, parts: list[str]) -> dict[str, bytes]:
    found, missing = {}, []
    for name in dict.fromkeys(name for part in parts for name in PARTS[part]):
        if (data / name).is_file():
            found[name] = (data / name).read_bytes()
        elif (data / f"{name}.gz").is_file():
            found[name] = gzip.decompress((data / f"{name}.gz").read_bytes())
        else:
            missing.append(name)
    if missing:
        raise SystemExit(f"{data} lacks {', '.join(missing)}. docs/paper-gpu.md says where they come from.")
    return found


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def is_done(section: Path) -> bool:
    return section.exists() and section.read_text("utf-8").rstrip().rpartition("\n")[2].startswith(DONE)


def run_part(part: str, options: argparse.Namespace, seconds: float) -> None:
    """In a process of its own, so that a crash or a hang costs only this part."""
    command = [sys.executable, "-u", SCRIPT, part, options.work, options.device, *["--toy"] * options.toy]
    offline = {"HF_HUB_OFFLINE": "1", "DRAGOMAN_REGISTRY": "none", "DRAGOMAN_CACHE": f"{options.work}/cache"}
    started = time.monotonic()
    with (options.out / f"{part}.md").open("wb", 0) as section, (options.out / "log.txt").open("ab") as log:
        section.write(f"## {part}\n\n".encode())
        process = subprocess.Popen(
            command, stdout=section, stderr=log, env=os.environ | offline, start_new_session=True
        )
        try:
            status = process.wait(seconds)
            end = f"**Failed** with status {status} (see log.txt) after" if status else DONE
        except subprocess.TimeoutExpired:
            end = "**Stopped** at its time limit, to be resumed, after"
        finally:
            stop(process)
        section.write(f"\n{end} {time.monotonic() - started:.0f} seconds.\n".encode())


def stop(process: subprocess.Popen) -> None:
    """With its children. Training saves its state at the first signal."""
    for each in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, each)
            process.wait(SECONDS_TO_SAVE)


def write_report(out: Path, toy: bool) -> str:
    paths = {part: out / f"{part}.md" for part in PARTS}
    sections = [
        path.read_text("utf-8") if path.exists() else f"## {part}\n\nNot run.\n"
        for part, path in paths.items()
    ]
    title = (
        "# The paper's models at a toy size, where no figure means anything"
        if toy
        else "# The paper's models"
    )
    report = "\n".join([f"{title}\n", *sections])
    (out / "report.md").write_text(report, "utf-8")
    return report


def main() -> int:
    parser = harness.make_parser(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="for the report, which is small")
    parser.add_argument("--work", type=Path, default=Path("runs/paper-gpu-work"), help="for 15 GB of models")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--toy", action="store_true", help="a few steps of tiny models, for a CPU")
    parser.add_argument("--pack", action="store_true", help="only copy the needed data to --out, compressed")
    options = parser.parse_args()
    if options.pack:
        for name, content in read_data(options.data, options.parts).items():
            write_file(options.out / f"{name}.gz", gzip.compress(content))
        return 0
    if options.toy:  # A real run must never take these results for its own.
        options.out, options.work = options.out / "toy", options.work / "toy"
    deadline = time.monotonic() + ALL_SECONDS
    waiting = [part for part in options.parts if not is_done(options.out / f"{part}.md")]
    for name, content in read_data(options.data, waiting).items():
        lines = content.splitlines(keepends=True)[: _TOY_LINES if options.toy else None]
        write_file(options.work / "data" / name, b"".join(lines))
    options.out.mkdir(parents=True, exist_ok=True)
    for part in waiting:
        if (left := deadline - time.monotonic()) > 0:
            print(f"Running {part}", flush=True)
            run_part(part, options, min(PART_SECONDS, left))
    print(write_report(options.out, options.toy))
    if all(is_done(options.out / f"{part}.md") for part in options.parts):
        return 0
    with suppress(FileNotFoundError):
        print(*(options.out / "log.txt").read_text("utf-8").splitlines()[-30:], sep="\n", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
