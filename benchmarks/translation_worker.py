"""One timed run of one system, text in to text out, in a process of its own. translation.py starts it.

It reads a JSON request on standard input and answers on standard output. Bergamot's Python 3.10 runs it too.
"""

import json
import sys
import threading
import time
import warnings
from collections.abc import Callable

Translate = Callable[[list[str]], list[str]]


def python_seconds() -> float:
    """The processor time of Python's threads, which bounds the time for which they hold the GIL.

    Dragoman's driver lingers after its work, and so is still there to be asked.
    """
    if not hasattr(time, "pthread_getcpuclockid"):
        return float("nan")
    clocks = [time.pthread_getcpuclockid(thread.ident) for thread in threading.enumerate()]
    return sum(map(time.clock_gettime, clocks))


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


def open_bergamot(request: dict) -> Translate:
    """Importing the package asks a public host for a catalogue, so only its compiled module is loaded."""
    import importlib.machinery
    import importlib.util

    package = importlib.util.find_spec("bergamot")
    if package is None:
        raise SystemExit(f"{sys.executable} has no bergamot. benchmarks/README.md says how to install it.")
    compiled = importlib.machinery.PathFinder.find_spec("_bergamot", package.submodule_search_locations)
    bergamot = importlib.util.module_from_spec(compiled)
    service = bergamot.Service(
        bergamot.ServiceConfig(numWorkers=request["setting"]["workers"], logLevel="off")
    )
    model = service.modelFromConfigPath(request["config"])
    plain = bergamot.ResponseOptions(alignment=False, qualityScores=False, HTML=False)

    def translate(lines: list[str]) -> list[str]:
        # As one text, whose lines it is free to batch.
        (response,) = service.translate(model, bergamot.VectorString(["\n".join(lines)]), plain)
        return response.target.text.split("\n")

    return translate


SYSTEMS = {"dragoman": open_dragoman, "ctranslate2": open_ctranslate2, "bergamot": open_bergamot}


def main() -> None:
    request = json.load(sys.stdin)
    translate = SYSTEMS[request["system"]](request)
    translate(["Good morning."])
    ready = time.time()
    lines = request["lines"]
    if lines and "warm_up" in request:
        translate(request["warm_up"])
    python_start, start = python_seconds(), time.perf_counter()
    output = [translate([line])[0] for line in lines] if request["single"] else translate(lines)
    answer = {"seconds": time.perf_counter() - start, "python_seconds": python_seconds() - python_start}

    from harness import peak_megabytes  # Only now, so that its imports are no part of the start-up.

    json.dump(answer | {"ready": ready, "output": output, "megabytes": peak_megabytes()}, sys.stdout)


if __name__ == "__main__":
    main()
