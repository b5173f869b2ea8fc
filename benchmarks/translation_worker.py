"""One timed run of one system, text in to text out, in a process of its own. translation.py starts it.

It reads a JSON request on standard input and answers on standard output.
"""

import json
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

Translate = Callable[[list[str]], list[str]]


def open_dragoman(request: dict) -> Translate:
    from dragoman import DragomanWarning, Translator

    warnings.simplefilter("ignore", DragomanWarning)
    translator = Translator(
        request["model"], target=request["target"], threads=request["threads"], **request["setting"]
    )
    return lambda lines: translator.translate(lines, beam=request["beam"])


def open_ctranslate2(request: dict) -> Translate:
    # It imports these if they are installed, which would count against its memory and start-up.
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]
    import ctranslate2
    from sentencepiece import SentencePieceProcessor

    streams = request["setting"]["streams"]
    pieces = SentencePieceProcessor(request["pieces"])
    translator = ctranslate2.Translator(
        request["converted"],
        compute_type="int8",
        inter_threads=streams,
        intra_threads=request["setting"].get("threads", request["threads"] // streams),
    )

    def translate(lines: list[str]) -> list[str]:
        sources = [[*pieces.encode(request["prompt"] + line, out_type=str), "</s>"] for line in lines]
        results = translator.translate_batch(
            sources,
            beam_size=request["beam"],
            max_batch_size=request["setting"]["batch"],
            length_penalty=0.6,
            max_decoding_length=request["length_limit"],
        )
        return [pieces.decode_pieces(result.hypotheses[0]) for result in results]

    return translate


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would also count the parent's memory before the exec.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    request = json.load(sys.stdin)
    translate = {"dragoman": open_dragoman, "ctranslate2": open_ctranslate2}[request["system"]](request)
    translate(["Good morning."])
    ready = time.time()
    lines = request["lines"]
    start = time.perf_counter()
    output = [translate([line])[0] for line in lines] if request["one_at_a_time"] else translate(lines)
    seconds = time.perf_counter() - start
    json.dump(
        {"ready": ready, "seconds": seconds, "output": output, "megabytes": peak_megabytes()}, sys.stdout
    )


if __name__ == "__main__":
    main()
