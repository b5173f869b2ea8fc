"""Measures `dragoman serve`, which it starts on 127.0.0.1, against translating a file.

    python benchmarks/server.py throughput newstest2014.en-de.en
    python benchmarks/server.py turns newstest2014.en-de.en
    python benchmarks/server.py memory multi30k/train.en
    python benchmarks/server.py stress newstest2014.en-de.en
    python benchmarks/server.py models newstest2014.en-de.en --model firefox:en-pt --to pt

The clients are bare sockets in one thread, because they share the server's cores.
"""

import argparse
import dataclasses
import itertools
import json
import random
import re
import select
import selectors
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dragoman import Translator
from dragoman.files.lines import read_lines
from dragoman.model_store.folder import CONFIG
from dragoman.model_store.locate import locate

HOST = "127.0.0.1"
_LENGTH = re.compile(rb"content-length: (\d+)")
_WARM_UP = 64
_LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "pl", "cs", "sv", "fi"]


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]
    answers: list[str]


@contextmanager
def serving(arguments: argparse.Namespace, *options: str) -> Iterator[int]:
    words = [sys.executable, "-m", "dragoman", "serve", *options]
    words += ["--host", HOST, "--port", "0", "--threads", str(arguments.threads)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        arguments.pid = process.pid
        try:
            yield next(int(line.rsplit(":", 1)[1]) for line in process.stderr if line.startswith("Serving"))
        finally:
            process.terminate()


def post(path: str, kind: str, body: bytes) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def request(text: str | list[str], target: str, source: str = "en", **more: str) -> bytes:
    body = json.dumps({"q": text, "source": source, "target": target, **more}, ensure_ascii=False)
    return post("/translate", "application/json", body.encode())


def upload(name: str, content: str, target: str) -> bytes:
    part = f'Content-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n{content}'
    body = f"--end\r\n{part}\r\n--end--\r\n".encode()
    return post(f"/translate_file?source=en&target={target}", "multipart/form-data; boundary=end", body)


def requests(lines: Sequence[str], arguments: argparse.Namespace) -> list[bytes]:
    return [request(line, arguments.to) for line in lines]


def read_body(connection: socket.socket) -> bytes:
    data = b""
    while chunk := connection.recv(1 << 16):
        data += chunk
        head, complete, body = data.partition(b"\r\n\r\n")
        if complete and len(body) == int(_LENGTH.search(head)[1]):
            return body
    raise ConnectionError("the server hung up")


def load(port: int, asked: Sequence[bytes], clients: int) -> Load:
    """Each client sends its next sentence as soon as it has its answer."""
    waiting = enumerate(asked)
    bodies, latencies = [b""] * len(asked), []
    with selectors.DefaultSelector() as selector, ExitStack() as stack:

        def send_next(connection: socket.socket) -> None:
            for number, data in itertools.islice(waiting, 1):
                selector.register(connection, selectors.EVENT_READ, (number, time.perf_counter()))
                connection.sendall(data)

        started = time.perf_counter()
        for _ in range(clients):
            send_next(stack.enter_context(socket.create_connection((HOST, port))))
        while selector.get_map():
            for key, _ in selector.select():
                number, sent = key.data
                bodies[number] = read_body(key.fileobj)
                latencies.append(time.perf_counter() - sent)
                selector.unregister(key.fileobj)
                send_next(key.fileobj)
        seconds = time.perf_counter() - started
    return Load(seconds, latencies, [json.loads(body)["translatedText"] for body in bodies])


def percentiles(latencies: Sequence[float]) -> str:
    cuts = statistics.quantiles(latencies, n=100, method="inclusive")
    return f"p50 {1000 * cuts[49]:.0f} ms, p99 {1000 * cuts[98]:.0f} ms"


def metric(port: int, name: str) -> float:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{HOST}:{port}/metrics") as response:
        return float(re.search(rf"^{name} (\S+)", response.read().decode(), re.MULTILINE)[1])


def throughput(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    """The two take turns on the same sentences, so that a change in the machine's speed hits both."""
    translator = Translator(arguments.model, target=arguments.to, threads=arguments.threads)
    translator.translate(lines[-_WARM_UP:])
    lines = lines[:-_WARM_UP][: arguments.count]
    file_seconds, loads, differing = [], [], 0
    for part in (lines[start :: arguments.rounds] for start in range(arguments.rounds)):
        started = time.perf_counter()
        expected = translator.translate(part)
        file_seconds.append(time.perf_counter() - started)
        loads.append(load(port, requests(part, arguments), arguments.clients))
        differing += sum(a != b for a, b in zip(expected, loads[-1].answers, strict=True))
    in_file, served = len(lines) / sum(file_seconds), len(lines) / sum(each.seconds for each in loads)
    ratios = ", ".join(f"{a / b.seconds:.0%}" for a, b in zip(file_seconds, loads, strict=True))
    print(f"file: {in_file:.0f} lines/s")
    print(f"{arguments.clients} clients: {served:.0f} lines/s, {served / in_file:.0%} (by round: {ratios})")
    print(percentiles([latency for each in loads for latency in each.latencies]))
    print(f"{differing} of {len(lines)} answers differ from the file's")


def turns(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    short, rest = requests(lines[:25], arguments), lines[25:-_WARM_UP]
    alone = load(port, short, 1)
    print(f"one client alone: median {1000 * statistics.median(alone.latencies):.0f} ms")
    with socket.create_connection((HOST, port)) as connection:
        # Numbered copies make a text that outlasts the measurement, with no line repeated.
        copies = (f"{copy}: {line}" for copy in itertools.count() for line in rest)
        connection.sendall(request("\n".join(itertools.islice(copies, 6000)), arguments.to))
        beside = load(port, short, 1)
        assert metric(port, "dragoman_queue_length") == 1, "the long text ended too soon"
        print(f"beside 6,000 lines: median {1000 * statistics.median(beside.latencies):.0f} ms")
    started = time.perf_counter()
    while metric(port, "dragoman_sentences_running"):
        time.sleep(0.002)
    print(f"slots free {1000 * (time.perf_counter() - started):.0f} ms after its client hung up")


def memory(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    asked = requests(lines[:-_WARM_UP][: arguments.count], arguments)
    for start in range(0, len(asked), 1000):
        answered = start + len(load(port, asked[start : start + 1000], arguments.clients).answers)
        print(f"{answered:6} requests: {metric(port, 'process_resident_memory_bytes') / 1e6:.1f} MB")


def stress(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    """The longest wait for /health and for one line, beside requests that are hard to read or to split."""
    to, news = arguments.to, "\n".join(f"{copy}: {line}" for copy in range(50) for line in lines)[:18_000_000]
    cases = {
        "49,000 Chinese sentences in a line": [request("今天天气很好。" * 49_000, to)],
        "10,000 texts to detect": [request([line[:90] for line in (lines * 10)[:10_000]], to, "auto")],
        "1 MB of dense HTML": [request("<b>one</b> " * 90_000, to, format="html")],
        "six uploads of 100 KB of ![": [upload("a.md", "![" * 50_000, to)] * 6,
        "an upload of 18 MB": [upload("a.txt", news, to)],
        "an upload of 4 MB in one line": [upload("a.txt", news[:4_000_000].replace("\n", " "), to)],
    }
    for name, heavy in cases.items():
        with ExitStack() as stack:
            connections = [stack.enter_context(socket.create_connection((HOST, port))) for _ in heavy]
            for connection, data in zip(connections, heavy, strict=True):
                connection.sendall(data)
            health, short, started = [], [], time.perf_counter()
            while time.perf_counter() - started < arguments.seconds:
                health.append(health_seconds(port))
                short += load(port, requests([lines[len(short)]], arguments), 1).latencies
                if select.select(connections, [], [], 0.02)[0]:
                    break
        print(f"{name}: /health {1000 * max(health):.0f} ms, one line {1000 * max(short):.0f} ms")


def health_seconds(port: int) -> float:
    started = time.perf_counter()
    with socket.create_connection((HOST, port)) as connection:
        connection.sendall(f"GET /health HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        read_body(connection)
    return time.perf_counter() - started


def twenty_copies(model: str, place: Path) -> list[str]:
    """Options that serve the model's weights as if they were ten languages', to and from English."""
    folder, options = locate(model), []
    for source, target in [pair for code in _LANGUAGES for pair in (("en", code), (code, "en"))]:
        copy = place / f"{source}-{target}"
        shutil.copytree(folder.path, copy)
        direction = dataclasses.replace(folder.config.directions[0], source=source, target=target)
        (copy / CONFIG).write_bytes(dataclasses.replace(folder.config, directions=(direction,)).to_json())
        options += ["--model", str(copy)]
    return options


def models(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    """Each line goes to a random one of 110 pairs, most of them through English."""
    chooser = random.Random(0)
    for part in (lines[: arguments.count][start :: arguments.rounds] for start in range(arguments.rounds)):
        asked = [request(line, *chooser.sample(["en", *_LANGUAGES], 2)) for line in part]
        result = load(port, asked, arguments.clients)
        threads = len(list(Path(f"/proc/{arguments.pid}/task").iterdir()))
        print(
            f"{len(part) / result.seconds:.0f} lines/s, {percentiles(result.latencies)}, "
            f"{metric(port, 'dragoman_models_loaded'):.0f} models, {threads} threads, "
            f"{metric(port, 'process_resident_memory_bytes') / 1e6:.0f} MB"
        )


def main() -> None:
    measures = {measure.__name__: measure for measure in (throughput, turns, memory, stress, models)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("file", type=Path, help="English sentences, one a line")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    parser.add_argument("--model-memory", default=str(2 << 30), help="the server's bound, in bytes")
    parser.add_argument("--seconds", type=float, default=4, help="of each case of stress")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--count", type=int, default=10_000, help="the most lines to send")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    lines = list(dict.fromkeys(filter(str.strip, read_lines(arguments.file))))  # A file would skip repeats.
    with ExitStack() as stack:
        options = ["--model", arguments.model, "--to", arguments.to]
        if arguments.measure == "models":
            options = twenty_copies(arguments.model, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        port = stack.enter_context(serving(arguments, *options, "--model-memory", arguments.model_memory))
        load(port, requests(lines[-_WARM_UP:], arguments), arguments.clients)
        measures[arguments.measure](port, lines, arguments)


if __name__ == "__main__":
    main()
