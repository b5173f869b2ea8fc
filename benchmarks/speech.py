"""Speed, processor time and peak memory of `dragoman transcribe`, against faster-whisper in the same run.

Dragoman's figures are of the whole command: it starts, loads the model, detects the language, times the words
and writes subtitles. The peer runs batched in int8, is told the language, and times no words. Its times leave
out its start-up and the loading of its models, but its memory is that of its whole process. Each figure is
the median of the rounds, in which the two take turns. The counts of words show that both did the work.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import DRAGOMAN, Cost, make_parser, print_header, print_row, run_command

_PEER_BATCH = 8


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("recordings", type=Path, nargs="+", help="such as a long file and a short clip")
    parser.add_argument("--models", nargs="+", default=["openai/whisper-base"], help="default: %(default)s")
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 5], help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--language", default="en", help="what the peer is told (default: %(default)s)")
    parser.add_argument("--peer", metavar="PYTHON", help="the Python of faster-whisper's environment")
    parser.add_argument(
        "--peer-models", type=Path, default=Path("build/faster-whisper"), help="where its models are kept"
    )
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_peer:
        return be_the_peer(arguments)

    titles = ["seconds", "processor seconds", "peak MB", "words"]
    peers = [f"peer's {title}" for title in titles] + ["times as fast", "share of its memory"]
    for model in arguments.models:  # Importing and converting happen once, and are not timed.
        run_command(*DRAGOMAN, "info", model)
        if arguments.peer:
            peer_model(arguments, model)
    print_header("run", *titles, *(peers if arguments.peer else ()))
    for model in arguments.models:
        for recording in arguments.recordings:
            for beam in arguments.beams:
                compare(arguments, model, recording, beam)


def compare(arguments: argparse.Namespace, model: str, recording: Path, beam: int) -> None:
    systems = [run_dragoman, run_peer] if arguments.peer else [run_dragoman]
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            [system(arguments, model, recording, beam, Path(folder, str(index))) for system in systems]
            for index in range(arguments.rounds)
        ]
    cells, costs = [], []
    for runs in zip(*rounds, strict=True):
        cost = Cost(*map(statistics.median, zip(*(vars(cost).values() for cost, _ in runs), strict=True)))
        cells += [f"{cost.seconds:.2f}", f"{cost.processor_seconds:.2f}", f"{cost.megabytes:.0f}", runs[0][1]]
        costs.append(cost)
    if arguments.peer:
        ours, theirs = costs
        cells += [f"{theirs.seconds / ours.seconds:.2f}", f"{ours.megabytes / theirs.megabytes:.2f}"]
    print_row(f"{Path(model).name}, {recording.stem}, beam {beam}", *cells)


def run_dragoman(
    arguments: argparse.Namespace, model: str, recording: Path, beam: int, stem: Path
) -> tuple[Cost, int]:
    output = stem.with_suffix(".srt")
    options = "--model", model, "--beam", beam, "--threads", arguments.threads
    cost = run_command(*DRAGOMAN, "transcribe", recording, "-o", output, *options)
    cues = output.read_text("utf-8").strip().split("\n\n")
    return cost, sum(len(line.split()) for cue in cues for line in cue.splitlines()[2:])


def run_peer(
    arguments: argparse.Namespace, model: str, recording: Path, beam: int, stem: Path
) -> tuple[Cost, int]:
    output = stem.with_suffix(".json")
    options = "--beams", beam, "--threads", arguments.threads, "--language", arguments.language
    models = "--models", peer_model(arguments, model)
    whole = run_command(arguments.peer, __file__, recording, "--as-peer", output, *models, *options)
    seconds, processor_seconds, words = json.loads(output.read_text())
    return Cost(seconds, processor_seconds, whole.megabytes), words


def peer_model(arguments: argparse.Namespace, model: str) -> Path:
    folder = arguments.peer_models / Path(model).name
    if not folder.exists():
        converter = sys.executable, "-c", "from ctranslate2.converters.transformers import main; main()"
        files = "--copy_files", "tokenizer.json", "preprocessor_config.json"
        subprocess.run([*converter, "--model", model, "--output_dir", folder, *files], check=True)
    return folder


def be_the_peer(arguments: argparse.Namespace) -> None:
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
    import faster_whisper
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    model = faster_whisper.WhisperModel(
        arguments.models[0], device="cpu", compute_type="int8", cpu_threads=arguments.threads
    )
    pipeline = faster_whisper.BatchedInferencePipeline(model)
    faster_whisper.vad.get_vad_model()
    wall, processor = time.perf_counter(), time.process_time()
    segments, _ = pipeline.transcribe(
        str(arguments.recordings[0]), arguments.language, beam_size=arguments.beams[0], batch_size=_PEER_BATCH
    )
    words = sum(len(segment.text.split()) for segment in segments)
    figures = time.perf_counter() - wall, time.process_time() - processor, words
    arguments.as_peer.write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
