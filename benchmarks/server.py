"""Measures `dragoman serve`, which it starts on 127.0.0.1, against translating a file.

    python benchmarks/server.py throughput data/wmt14/newstest2014.en-de.en
    python benchmarks/server.py turns data/wmt14/newstest2014.en-de.en
    python benchmarks/server.py speech data/wmt14/newstest2014.en-de.en --recording talk.opus
    python benchmarks/server.py memory data/multi30k/train.en --lines 10000
    python benchmarks/server.py stress data/wmt14/newstest2014.en-de.en
    python benchmarks/server.py models data/wmt14/newstest2014.en-de.en --model firefox:en-pt --lines 900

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
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness
from chosen_model import ChosenModel

HOST = "127.0.0.1"
_LENGTH = re.compile(rb"content-length: (\d+)")
_LANGUAGES = ["de", "fr", "es", "it", "pt", "nl", "pl", "cs", "sv", "fi"]


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]
    answers: list[str]


@dataclass(frozen=True)
class Server:
    port: int
    process_id: int
    model: ChosenModel


@contextmanager
def serving(model: ChosenModel, *options: str) -> Iterator[Server]:
    command = [*harness.DRAGOMAN, "serve", *options, "--host", HOST, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = []
            for line in process.stderr:
                if line.startswith("Serving"):
                    yield Server(int(line.rsplit(":", 1)[1]), process.pid, model)
                    return
                said.append(line)
            raise SystemExit(f"The server did not start:\n{''.join(said)}")
        finally:
            process.terminate()


def post(path: str, kind: str, body: bytes) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def request(text: str | list[str], target: str, source: str = "en", **more: str) -> bytes:
    body = json.dumps({"q": text, "source": source, "target": target, **more}, ensure_ascii=False)
    return post("/translate", "application/json", body.encode())


def post_file(path: str, name: str, content: bytes) -> bytes:
    head = f'--end\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
    return post(path, "multipart/form-data; boundary=end", head.encode() + content + b"\r\n--end--\r\n")


def upload(name: str, content: str, target: str) -> bytes:
    return post_file(f"/translate_file?source=en&target={target}", name, content.encode())


def requests(lines: Sequence[str], server: Server) -> list[bytes]:
    return [request(line, server.model.target) for line in lines]


def read_body(connection: socket.socket) -> bytes:
    data = b""
    while chunk := connection.recv(1 << 16):
        data += chunk
        head, complete, body = data.partition(b"\r\n\r\n")
        if complete and len(body) == int(_LENGTH.search(head)[1]):
            return body
    raise ConnectionError("the server hung up")


def load(server: Server, asked: Sequence[bytes], clients: int) -> Load:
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
            send_next(stack.enter_context(socket.create_connection((HOST, server.port))))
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


def metric(server: Server, name: str) -> float:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{HOST}:{server.port}/metrics") as response:
        return float(re.search(rf"^{name} (\S+)", response.read().decode(), re.MULTILINE)[1])


def warm_up_lines(lines: list[str], arguments: argparse.Namespace) -> list[str]:
    return [f"First, {line}" for line in lines[: 2 * arguments.clients]]


def throughput(server: Server, lines: list[str], arguments: argparse.Namespace) -> None:
    """The two take turns on the same sentences, so that a change in the machine's speed hits both."""
    translator = server.model.translator()
    translator.translate(warm_up_lines(lines, arguments))
    file_seconds, loads, differing = [], [], 0
    for part in (lines[start :: arguments.rounds] for start in range(arguments.rounds)):
        started = time.perf_counter()
        expected = translator.translate(part)
        file_seconds.append(time.perf_counter() - started)
        loads.append(load(server, requests(part, server), arguments.clients))
        differing += sum(a != b for a, b in zip(expected, loads[-1].answers, strict=True))
    in_file, served = len(lines) / sum(file_seconds), len(lines) / sum(each.seconds for each in loads)
    ratios = ", ".join(f"{a / b.seconds:.0%}" for a, b in zip(file_seconds, loads, strict=True))
    print(f"file: {in_file:.0f} lines/s")
    print(f"{arguments.clients} clients: {served:.0f} lines/s, {served / in_file:.0%} (by round: {ratios})")
    print(percentiles([latency for each in loads for latency in each.latencies]))
    print(f"{differing} of {len(lines)} answers differ from the file's")


def turns(server: Server, lines: list[str], arguments: argparse.Namespace) -> None:
    short, size = requests(lines[:25], server), round(6000 * arguments.scale)
    alone = load(server, short, 1)
    print(f"one client alone: median {1000 * statistics.median(alone.latencies):.0f} ms")
    with socket.create_connection((HOST, server.port)) as connection:
        # Numbered copies make a text that outlasts the measurement, with no line repeated.
        copies = (f"{copy}: {line}" for copy in itertools.count() for line in lines)
        connection.sendall(request("\n".join(itertools.islice(copies, size)), server.model.target))
        while not metric(server, "dragoman_sentences_running"):
            if select.select([connection], [], [], 0.002)[0]:
                break
        beside = load(server, short, 1)
        assert metric(server, "dragoman_queue_length") == 1, "the long text ended too soon: raise --scale"
        print(f"beside {size:,} lines: median {1000 * statistics.median(beside.latencies):.0f} ms")
    started = time.perf_counter()
    while metric(server, "dragoman_sentences_running"):
        time.sleep(0.002)
    print(f"slots free {1000 * (time.perf_counter() - started):.0f} ms after its client hung up")


def speech(server: Server, lines: list[str], arguments: argparse.Namespace) -> None:
    """One line every 50 ms, alone and then for as long as a recording takes."""

    def latencies(connections: list[socket.socket], most: int) -> list[float]:
        found: list[float] = []
        while len(found) < most and (len(found) < 2 or not select.select(connections, [], [], 0)[0]):
            found += load(server, requests([lines[len(found) % len(lines)]], server), 1).latencies
            time.sleep(0.05)
        return found

    asked = post_file("/v1/audio/transcriptions", "recording", arguments.recording.read_bytes())
    print(f"lines alone: {percentiles(latencies([], min(len(lines), 100) + 1))}")
    with socket.create_connection((HOST, server.port)) as connection:
        for name, most in (("first, with loading", 0), ("alone", 0), ("beside lines", 10**6)):
            started = time.perf_counter()
            connection.sendall(asked)
            beside = latencies([connection], most)
            assert "text" in json.loads(read_body(connection))
            print(f"the recording {name}: {time.perf_counter() - started:.1f} s")
        print(f"lines beside it: {percentiles(beside)}")
        connection.sendall(asked)
        time.sleep(arguments.seconds / 4)
    started = time.perf_counter()
    while metric(server, "dragoman_recordings_in_work"):
        time.sleep(0.002)
    print(f"work stopped {1000 * (time.perf_counter() - started):.0f} ms after its client hung up")


def memory(server: Server, lines: list[str], arguments: argparse.Namespace) -> None:
    asked = requests(lines, server)
    for start in range(0, len(asked), 1000):
        answered = start + len(load(server, asked[start : start + 1000], arguments.clients).answers)
        print(f"{answered:6} requests: {metric(server, 'process_resident_memory_bytes') / 1e6:.1f} MB")


def stress(server: Server, lines: list[str], arguments: argparse.Namespace) -> None:
    """The longest wait for /health and for one line, beside requests that are hard to read or to split."""
    to = server.model.target
    sentences, texts, tags, brackets, size, line_size = (
        round(count * arguments.scale) for count in (49_000, 10_000, 90_000, 50_000, 18_000_000, 4_000_000)
    )
    copies = range(size // sum(map(len, lines)) + 1)
    news = "\n".join(f"{copy}: {line}" for copy in copies for line in lines)[:size]
    undetected = [line[:90] for line in itertools.islice(itertools.cycle(lines), texts)]
    one_line = news[:line_size].replace("\n", " ")
    cases = {
        f"{sentences:,} Chinese sentences in a line": [request("今天天气很好。" * sentences, to)],
        f"{texts:,} texts to detect": [request(undetected, to, "auto")],
        f"{tags:,} words of HTML, each in bold": [request("<b>one</b> " * tags, to, format="html")],
        f"six uploads of {brackets:,} times ![": [upload("a.md", "![" * brackets, to)] * 6,
        f"an upload of {size / 1e6:g} MB": [upload("a.txt", news, to)],
        f"an upload of {line_size / 1e6:g} MB in one line": [upload("a.txt", one_line, to)],
    }
    for name, heavy in cases.items():
        with ExitStack() as stack:
            connections = [stack.enter_context(socket.create_connection((HOST, server.port))) for _ in heavy]
            for connection, data in zip(connections, heavy, strict=True):
                connection.sendall(data)
            health, short, started = [], [], time.perf_counter()
            while time.perf_counter() - started < arguments.seconds:
                health.append(health_seconds(server))
                short += load(server, requests([lines[len(short) % len(lines)]], server), 1).latencies
                if select.select(connections, [], [], 0.02)[0]:
                    break
        print(f"{name}: /health {1000 * max(health):.0f} ms, one line {1000 * max(short):.0f} ms")


def health_seconds(server: Server) -> float:
    started = time.perf_counter()
    with socket.create_connection((HOST, server.port)) as connection:
        connection.sendall(f"GET /health HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        read_body(connection)
    return time.perf_counter() - started


def copies_of(model: ChosenModel, languages: int, place: Path) -> list[str]:
    """Options that serve the model's weights as if they were several languages', to and from English."""
    options = ["--threads", str(model.threads)]
    for source, target in [pair for code in _LANGUAGES[:languages] for pair in (("en", code), (code, "en"))]:
        copy = shutil.copytree(model.folder, place / f"{source}-{target}")
        direction = model.direction | {"source": source, "target": target}
        (copy / "config.json").write_text(json.dumps(model.config | {"directions": [direction]}))
        options += ["--model", str(copy)]
    return options


def models(server: Server, lines: list[str], arguments: argparse.Namespace) -> None:
    """Each line goes to a random pair. Ten languages and English make 110, most of them through English."""
    chooser, languages = random.Random(0), ["en", *_LANGUAGES[: arguments.languages]]
    for part in (lines[start :: arguments.rounds] for start in range(arguments.rounds)):
        asked = [request(line, *chooser.sample(languages, 2)) for line in part]
        result = load(server, asked, arguments.clients)
        threads = len(list(Path(f"/proc/{server.process_id}/task").iterdir()))
        print(
            f"{len(part) / result.seconds:.0f} lines/s, {percentiles(result.latencies)}, "
            f"{metric(server, 'dragoman_models_loaded'):.0f} models, {threads} threads, "
            f"{metric(server, 'process_resident_memory_bytes') / 1e6:.0f} MB"
        )


def main() -> None:
    measures = {measure.__name__: measure for measure in (throughput, turns, speech, memory, stress, models)}
    parser = harness.make_parser(__doc__, harness.T5)
    parser.add_argument("measure", choices=measures)
    harness.add_source(parser)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="times the size of each large request")
    parser.add_argument("--seconds", type=float, default=4, help="of each case of stress")
    parser.add_argument("--languages", type=int, default=len(_LANGUAGES), help="besides English, for models")
    parser.add_argument("--model-memory", default=str(2 << 30), help="the server's bound, in bytes")
    parser.add_argument("--recording", type=Path, help="for speech")
    parser.add_argument("--speech-model", default="openai/whisper-base", help="for speech")
    arguments = parser.parse_args()
    if arguments.measure == "speech" and not arguments.recording:
        parser.error("speech needs a --recording")
    model, lines = ChosenModel.of(arguments), harness.read_lines(arguments.source, arguments.lines)
    lines = list(dict.fromkeys(filter(str.strip, lines)))  # A file would skip repeats.
    with tempfile.TemporaryDirectory() as folder:
        options = model.flags
        if arguments.measure == "speech":
            options = [*options, "--model", arguments.speech_model]
        if arguments.measure == "models":
            options = copies_of(model, arguments.languages, Path(folder))
            model = dataclasses.replace(model, target=_LANGUAGES[0])
        with serving(model, *options, "--model-memory", arguments.model_memory) as server:
            load(server, requests(warm_up_lines(lines, arguments), server), arguments.clients)
            measures[arguments.measure](server, lines, arguments)


if __name__ == "__main__":
    main()
