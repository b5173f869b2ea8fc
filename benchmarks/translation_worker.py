"""One timed run of one system, text in to text out, in a process of its own. translation.py starts it.

It reads a JSON request on standard input and answers on standard output.
"""

import json
import resource
import sys
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path

Translate = Callable[[list[str]], list[str]]


class PythonClock:
    """The processor time of Python's threads, which bounds the time for which they hold the GIL."""

    def __init__(self) -> None:
        self._excluded = 0.0

    def excluding(self, function: Callable) -> Callable:
        def timed(*arguments: object) -> object:
            start = time.thread_time()
            result = function(*arguments)
            self._excluded += time.thread_time() - start
            return result

        return timed

    def seconds(self) -> float:
        """The driver lingers after its work, and so is still there to be asked."""
        if not hasattr(time, "pthread_getcpuclockid"):
            return float("nan")
        clocks = [time.pthread_getcpuclockid(thread.ident) for thread in threading.enumerate()]
        return sum(map(time.clock_gettime, clocks)) - self._excluded


CLOCK = PythonClock()


def open_dragoman(request: dict) -> Translate:
    from dragoman import DragomanWarning, Translator
    from dragoman.decoding.native.backend import NativeBackend

    for name in ("encode", "step"):  # For a constrained search, the driver itself computes, without the GIL.
        setattr(NativeBackend, name, CLOCK.excluding(getattr(NativeBackend, name)))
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
    python_start, start = CLOCK.seconds(), time.perf_counter()
    output = [translate([line])[0] for line in lines] if request["single"] else translate(lines)
    answer = {"seconds": time.perf_counter() - start, "python_seconds": CLOCK.seconds() - python_start}
    json.dump(answer | {"ready": ready, "output": output, "megabytes": peak_megabytes()}, sys.stdout)


if __name__ == "__main__":
    main()
