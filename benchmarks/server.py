"""Measures `dragoman serve`, which it starts on 127.0.0.1, against translating a file.

    python benchmarks/server.py throughput newstest2014.en-de.en
    python benchmarks/server.py turns newstest2014.en-de.en
    python benchmarks/server.py memory multi30k/train.en

The clients are bare sockets in one thread, because they share the server's cores.
"""

import argparse
import itertools
import json
import re
import selectors
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dragoman import Translator
from dragoman.files.lines import read_lines

HOST = "127.0.0.1"
_LENGTH = re.compile(rb"content-length: (\d+)")
_WARM_UP = 64


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]
    answers: list[str]


@contextmanager
def serving(arguments: argparse.Namespace) -> Iterator[int]:
    words = [sys.executable, "-m", "dragoman", "serve", "--model", arguments.model, "--to", "de"]
    words += ["--host", HOST, "--port", "0", "--threads", str(arguments.threads)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(int(line.rsplit(":", 1)[1]) for line in process.stderr if line.startswith("Serving"))
        finally:
            process.terminate()


def request(text: str) -> bytes:
    body = json.dumps({"q": text, "source": "en", "target": "de"})
    head = f"POST /translate HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def read_body(connection: socket.socket) -> bytes:
    data = b""
    while chunk := connection.recv(1 << 16):
        data += chunk
        head, complete, body = data.partition(b"\r\n\r\n")
        if complete and len(body) == int(_LENGTH.search(head)[1]):
            return body
    raise ConnectionError("the server hung up")


def load(port: int, texts: Sequence[str], clients: int) -> Load:
    """Each client sends its next sentence as soon as it has its answer."""
    waiting = iter(enumerate([request(text) for text in texts]))
    bodies, latencies = [b""] * len(texts), []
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
    translator = Translator(arguments.model, target="de", threads=arguments.threads)
    translator.translate(lines[-_WARM_UP:])
    lines = lines[:-_WARM_UP][: arguments.count]
    file_seconds, loads, differing = [], [], 0
    for part in (lines[start :: arguments.rounds] for start in range(arguments.rounds)):
        started = time.perf_counter()
        expected = translator.translate(part)
        file_seconds.append(time.perf_counter() - started)
        loads.append(load(port, part, arguments.clients))
        differing += sum(a != b for a, b in zip(expected, loads[-1].answers, strict=True))
    in_file, served = len(lines) / sum(file_seconds), len(lines) / sum(each.seconds for each in loads)
    ratios = ", ".join(f"{a / b.seconds:.0%}" for a, b in zip(file_seconds, loads, strict=True))
    print(f"file: {in_file:.0f} lines/s")
    print(f"{arguments.clients} clients: {served:.0f} lines/s, {served / in_file:.0%} (by round: {ratios})")
    print(percentiles([latency for each in loads for latency in each.latencies]))
    print(f"{differing} of {len(lines)} answers differ from the file's")


def turns(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    short, rest = lines[:25], lines[25:-_WARM_UP]
    alone = load(port, short, 1)
    print(f"one client alone: median {1000 * statistics.median(alone.latencies):.0f} ms")
    with socket.create_connection((HOST, port)) as connection:
        # Numbered copies make a text that outlasts the measurement, with no line repeated.
        copies = (f"{copy}: {line}" for copy in itertools.count() for line in rest)
        connection.sendall(request("\n".join(itertools.islice(copies, 6000))))
        beside = load(port, short, 1)
        assert metric(port, "dragoman_queue_length") == 1, "the long text ended too soon"
        print(f"beside 6,000 lines: median {1000 * statistics.median(beside.latencies):.0f} ms")
    started = time.perf_counter()
    while metric(port, "dragoman_sentences_running"):
        time.sleep(0.002)
    print(f"slots free {1000 * (time.perf_counter() - started):.0f} ms after its client hung up")


def memory(port: int, lines: list[str], arguments: argparse.Namespace) -> None:
    lines = lines[:-_WARM_UP][: arguments.count]
    for start in range(0, len(lines), 1000):
        answered = start + len(load(port, lines[start : start + 1000], arguments.clients).answers)
        print(f"{answered:6} requests: {metric(port, 'process_resident_memory_bytes') / 1e6:.1f} MB")


def main() -> None:
    measures = {measure.__name__: measure for measure in (throughput, turns, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("file", type=Path, help="English sentences, one a line")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--count", type=int, default=10_000, help="the most lines to send")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    lines = list(dict.fromkeys(filter(str.strip, read_lines(arguments.file))))  # A file would skip repeats.
    with serving(arguments) as port:
        load(port, lines[-_WARM_UP:], arguments.clients)
        measures[arguments.measure](port, lines, arguments)


if __name__ == "__main__":
    main()
