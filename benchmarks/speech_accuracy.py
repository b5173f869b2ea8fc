"""How well speech is recognised: each set's word error rate, invented words, and the error of word starts.

The data folder has a `manifest.jsonl`, with each recording's `file`, `language`, `text` and `cues`. Words are
compared after Whisper's normalisers. The systems are:

  ours      Dragoman's defaults, which find the language
  told      the same, but told the language of each recording that has only one
  float32   `ours` in float32
  peer      batched faster-whisper at beam 5, told the language, or else finding that of each window
"""

import difflib
import hashlib
import json
import os
import statistics
import subprocess
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import make_parser, print_header, print_row, spread

SYSTEMS = ("ours", "told", "float32", "peer")
Entry = dict[str, Any]
Words = list[tuple[str, float]]
"""Each one's text, with any space before it, and its start."""


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path, help="the folder of recordings")
    parser.add_argument("--model", default="openai/whisper-base", help="default: %(default)s")
    parser.add_argument("--beam", type=int, help="ours; default: Dragoman's")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--sets", nargs="+", default=[""], help="those whose names begin so; default: all")
    parser.add_argument("--files", type=int, help="use this many of each set, evenly spaced")
    parser.add_argument("--peer", nargs=2, metavar=("PYTHON", "FOLDER"), help="faster-whisper, and its model")
    parser.add_argument(
        "--keep", type=Path, help="a folder for what was heard. What it holds is not run again"
    )
    options = parser.parse_args()

    sets: dict[str, list[Entry]] = defaultdict(list)
    for entry in map(json.loads, (options.data / "manifest.jsonl").read_text("utf-8").splitlines()):
        file = Path(entry["file"])
        name = (file.with_suffix("") if file.parent.name == "long" else file.parent).as_posix()
        if name.startswith(tuple(options.sets)):
            sets[name].append({**entry, "file": str(options.data / file)})
    systems = [system for system in options.systems if system != "peer" or options.peer]
    print_header("set", *systems)
    for name, entries in sets.items():
        entries = spread(entries, options.files)
        heard = [hear(system, entries, options) for system in systems]
        if not any(entry["text"] for entry in entries):
            print_row(f"{name}: words", *(sum(map(len, each)) for each in heard))
            continue
        print_row(f"{name}: WER", *(f"{word_error_rate(entries, each):.1%}" for each in heard))
        if name == "words":
            errors = [list(start_errors(entries, each)) for each in heard]
            print_row(
                "words: median error of starts", *(f"{1000 * statistics.median(e):.0f} ms" for e in errors)
            )
            print_row(
                "words: starts within 200 ms",
                *(f"{statistics.mean(x <= 0.2 for x in e):.0%}" for e in errors),
            )


def hear(system: str, entries: list[Entry], options: Any) -> list[Words]:
    settings = options.peer if system == "peer" else (options.model, options.beam)
    digest = hashlib.sha256(json.dumps([settings, [each["file"] for each in entries]]).encode()).hexdigest()
    kept = options.keep and options.keep / f"{system}-{digest[:12]}.json"
    if kept and kept.exists():
        return json.loads(kept.read_text())
    if system == "peer":
        python, folder = options.peer
        command = [python, __file__, "--as-peer", folder, str(options.threads)]
        heard = json.loads(subprocess.check_output(command, input=json.dumps(entries), text=True))
    else:
        heard = hear_ourselves(system, entries, options)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(heard))
    return heard


def hear_ourselves(system: str, entries: list[Entry], options: Any) -> list[Words]:
    from dragoman.decoding.engine import EngineOptions
    from dragoman.speech.model import SpeechModel
    from dragoman.speech.recogniser import Recogniser

    engine = EngineOptions(threads=options.threads, precision="float32" if system == "float32" else None)
    recogniser = Recogniser(SpeechModel.load(options.model, engine), options.beam)
    warnings.simplefilter("ignore")
    return [
        [
            (f" {word.text}", word.start)
            for utterance in recogniser.recognise(
                each["file"], language=spoken(each) if system == "told" else None
            )
            for word in utterance.words
        ]
        for each in entries
    ]


def hear_as_peer(folder: str, threads: str) -> None:
    """In the peer's own Python."""
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
    import faster_whisper

    model = faster_whisper.WhisperModel(
        folder, device="cpu", compute_type="int8", cpu_threads=int(threads), local_files_only=True
    )
    heard = []
    for entry in json.load(sys.stdin):
        is_timed = Path(entry["file"]).parent.name == "words"
        segments, _ = faster_whisper.BatchedInferencePipeline(model).transcribe(
            entry["file"],
            spoken(entry),
            beam_size=5,
            multilingual=not spoken(entry),
            word_timestamps=is_timed,
        )
        if is_timed:
            heard.append([(word.word, word.start) for segment in segments for word in segment.words])
        else:
            heard.append(
                [(f" {word}", segment.start) for segment in segments for word in segment.text.split()]
            )
    print(json.dumps(heard))


def spoken(entry: Entry) -> str | None:
    language = entry["language"]
    return language if isinstance(language, str) and len(language) == 2 else None


def word_error_rate(entries: list[Entry], heard: list[Words]) -> float:
    from huggingface_hub import hf_hub_download
    from rapidfuzz.distance import Levenshtein
    from transformers.models.whisper.english_normalizer import BasicTextNormalizer, EnglishTextNormalizer

    spellings = json.loads(Path(hf_hub_download("openai/whisper-tiny", "normalizer.json")).read_text("utf-8"))
    errors = total = 0
    for entry, words in zip(entries, heard, strict=True):
        normalise = EnglishTextNormalizer(spellings) if spoken(entry) == "en" else BasicTextNormalizer()
        reference = normalise(entry["text"]).split()
        errors += Levenshtein.distance(reference, normalise("".join(text for text, _ in words)).split())
        total += len(reference)
    return errors / total


def start_errors(entries: list[Entry], heard: list[Words]) -> Iterator[float]:
    """Of the words that were recognised rightly, in seconds."""
    for entry, words in zip(entries, heard, strict=True):
        cues = entry["cues"]
        ours, theirs = ["".join(filter(str.isalnum, w.lower())) for w, _ in words], [c[2] for c in cues]
        theirs = ["".join(filter(str.isalnum, word.lower())) for word in theirs]
        for first, other, size in difflib.SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
            yield from (abs(words[first + n][1] - cues[other + n][0]) for n in range(size))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as-peer"]:
        hear_as_peer(*sys.argv[2:])
    else:
        main()
