"""Each feature through each interface, for speed.py. Every figure is processor time on one thread.

The command, `sync` and `bulk` include their start-up, and are compared with the command on plain text.
Python and the server have translated a little already, and are compared with Python on plain text.
"""

import json
import random
import re
import socket
import tempfile
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import documents
import harness
import openpyxl
import pypdf
import server
from chosen_model import ChosenModel
from pypdf.generic import ContentStream, DictionaryObject, NameObject

import dragoman

HITS_PER_SENTENCE, SENTENCES_PER_FILE, LINES_PER_NEAR_MATCH = 1.2, 2, 10
PDF_ROWS, PDF_ROW_LETTERS = 50, 90
WARM_UP = [f"The {thing} is in the garden, as it was last week." for thing in ("dog", "cat", "old table")]


@dataclass(frozen=True)
class Feature:
    title: str
    suffix: str = "txt"
    keywords: dict[str, Path] = field(default_factory=dict)
    """Each is also a flag of that name."""
    source: str = "en"
    has_details: bool = False
    has_many_files: bool = False

    @property
    def flags(self) -> list[object]:
        return [word for name, value in self.keywords.items() for word in (f"--{name}", value)]

    def write(self, folder: Path, lines: list[str]) -> list[Path]:
        folder.mkdir()
        size = SENTENCES_PER_FILE if self.has_many_files else len(lines)
        starts = range(0, len(lines), size)
        return [write_file(folder / f"{at}.{self.suffix}", lines[at : at + size]) for at in starts]


def write_file(path: Path, lines: list[str]) -> Path:
    suffix = path.suffix[1:]
    if suffix == "json":
        path.write_text(json.dumps({f"message{at}": line for at, line in enumerate(lines)}, indent=1))
    elif suffix == "xlsx":
        workbook = openpyxl.Workbook()
        for line in lines:
            workbook.active.append([line.lstrip("=")])
        workbook.save(path)
    elif suffix == "pdf":
        write_pdf(path, lines)
    else:
        documents.build(path, {"txt": "text", "md": "markdown"}.get(suffix, suffix), lines)
    return path


def write_pdf(path: Path, lines: list[str]) -> None:
    """Each line is a paragraph."""
    rows = [row for line in lines for row in (*textwrap.wrap(line, PDF_ROW_LETTERS), "")]
    font = {"/Subtype": "/Type1", "/BaseFont": "/Helvetica", "/Encoding": "/WinAnsiEncoding"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    writer = pypdf.PdfWriter()
    for start in range(0, len(rows), PDF_ROWS):
        shown = (f"<{row.encode('cp1252', 'ignore').hex()}> '" for row in rows[start : start + PDF_ROWS])
        page, content = writer.add_blank_page(595, 842), ContentStream(None, writer)
        content.set_data(f"BT /F 10 Tf 14 TL 70 780 Td {' '.join(shown)} ET".encode())
        page["/Resources"][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        page.replace_contents(content)
    writer.write(path)


def glossary_for(model: ChosenModel, lines: list[str]) -> dict[str, str]:
    """Random long words, each with its translation out of context, which a sentence often does not want."""
    counts = Counter(re.findall(r"\b[a-z]{6,}\b", " ".join(lines)))
    words, hits = [], 0
    for word in random.Random(0).sample(sorted(counts), len(counts)):
        if hits < HITS_PER_SENTENCE * len(lines):
            words.append(word)
            hits += counts[word]
    return dict(zip(words, model.translator().translate(words), strict=True))


def memory_for(model: ChosenModel, lines: list[str]) -> dict[str, str]:
    sources = [f"Today {line}" for line in lines[::LINES_PER_NEAR_MATCH]]
    return dict(zip(sources, model.translator().translate(sources), strict=True))


def write_pairs(path: Path, target: str, pairs: dict[str, str]) -> Path:
    return harness.write_lines(path, [f"en\t{target}", *map("\t".join, pairs.items())])


def features(model: ChosenModel, lines: list[str], folder: Path) -> Iterator[Feature]:
    def pairs(make: Callable[..., dict[str, str]]) -> Path:
        made = harness.in_own_process(make, model, lines)
        return write_pairs(folder / f"{make.__name__}.tsv", model.target, made)

    yield Feature("plain text")
    yield Feature("its details", has_details=True)
    yield Feature("its language detected", source="auto")
    yield Feature("a glossary", keywords={"glossary": pairs(glossary_for)})
    yield Feature("a memory", keywords={"memory": pairs(memory_for)})
    formats = {"HTML": "html", "Markdown": "md", "Word": "docx", "SRT": "srt", "PO": "po", "JSON": "json"}
    yield from (
        Feature(title, suffix) for title, suffix in (formats | {"Excel": "xlsx", "PDF": "pdf"}).items()
    )
    yield Feature("many small pages", "md", has_many_files=True)


def _command(model: ChosenModel, feature: Feature, files: list[Path], *words: object) -> float:
    flags = *model.flags, *feature.flags, "--from", feature.source
    return harness.run_command(
        *harness.DRAGOMAN, *words, *flags, folder=files[0].parents[1]
    ).processor_seconds


def by_command(model: ChosenModel, feature: Feature, files: list[Path]) -> float:
    output = ["--json"] if feature.has_details else ["--out", "out"]
    return _command(model, feature, files, "translate", "-i", *files, *output)


def by_sync(model: ChosenModel, feature: Feature, files: list[Path]) -> float | None:
    if feature.has_details or feature.source == "auto":
        return None
    name = "" if feature.has_many_files else f"/{files[0].name}"
    return _command(model, feature, files, "sync", f"en{name}", f"{{lang}}{name}")


def by_bulk(model: ChosenModel, feature: Feature, files: list[Path]) -> float | None:
    if feature.has_details or feature.suffix != "txt":
        return None
    return _command(model, feature, files, "bulk", *files, "--out", "out")


def _warm_up_files(feature: Feature, files: list[Path]) -> list[Path]:
    return feature.write(files[0].parents[1] / "first", WARM_UP)


def by_python(model: ChosenModel, feature: Feature, files: list[Path]) -> float:
    return harness.in_own_process(_time_python, model, feature, files)


def _time_python(model: ChosenModel, feature: Feature, files: list[Path]) -> float:
    translator = model.translator(source=feature.source)

    def seconds(paths: list[Path]) -> float:
        started = time.process_time()
        if feature.suffix == "txt":
            call = translator.details if feature.has_details else translator.translate
            call(harness.read_lines(paths[0]), **feature.keywords)
        else:
            dragoman.translate_files(translator, paths, paths[0].parent / "out")
        return time.process_time() - started

    seconds(_warm_up_files(feature, files))
    return seconds(files)


def by_server(model: ChosenModel, feature: Feature, files: list[Path]) -> float | None:
    if feature.has_details:
        return None

    def asked(path: Path) -> bytes:
        if feature.suffix == "txt":
            return server.request(harness.read_lines(path), model.target, feature.source)
        route = f"/translate_file?source=en&target={model.target}"
        return server.post_file(route, path.name, path.read_bytes())

    first, timed = (list(map(asked, paths)) for paths in (_warm_up_files(feature, files), files))
    return server_seconds(model, [*model.flags, *map(str, feature.flags)], first, timed)


def server_seconds(model: ChosenModel, flags: list[str], first: list[bytes], timed: list[bytes]) -> float:
    """What a new server spends on the `timed` requests, which one client sends in turn."""
    with (
        server.serving(model, *flags) as running,
        socket.create_connection((server.HOST, running.port)) as connection,
    ):

        def seconds(requests: list[bytes]) -> float:
            started = family_seconds(running.process_id)
            for request in requests:
                connection.sendall(request)
                if refusal := json.loads(server.read_body(connection)).get("error"):
                    raise SystemExit(f"The server refused a request: {refusal}")
            return family_seconds(running.process_id) - started

        seconds(first)
        return seconds(timed)


def family_seconds(process_id: int) -> float:
    """The processor time of a process and its living children, on Linux."""
    own = time.clock_gettime(~process_id << 3 | 2)  # As clock_getcpuclockid, which Python lacks, makes it.
    lists = Path(f"/proc/{process_id}/task").glob("*/children")
    return own + sum(family_seconds(int(child)) for each in lists for child in each.read_text().split())


INTERFACES = {
    "command": by_command,
    "`sync`": by_sync,
    "`bulk`": by_bulk,
    "Python": by_python,
    "server": by_server,
}
_WARM = (by_python, by_server)


def measure(model: ChosenModel, lines: list[str], features: list[Feature]) -> dict[tuple[str, str], float]:
    """One round's figures, by feature and interface. The first feature is plain text."""

    def seconds(feature: Feature, interface: Callable[..., float | None]) -> float | None:
        with tempfile.TemporaryDirectory() as folder:
            return interface(model, feature, feature.write(Path(folder, "en"), lines))

    found = {(each.title, name): seconds(each, INTERFACES[name]) for each in features for name in INTERFACES}
    plain = features[0]
    cold, warm = found[plain.title, "command"], found[plain.title, "Python"]
    return {
        (title, name): cost / (warm if INTERFACES[name] in _WARM else cold)
        for (title, name), cost in found.items()
        if cost
    }


def transcribing(model: ChosenModel, speech_model: str, recording: Path) -> dict[str, float]:
    """Processor seconds of making subtitles in the model's target language, by interface."""
    form = server.post_file(f"/v1/audio/translations?target={model.target}", "a", recording.read_bytes())
    flags = "--model", speech_model, "--translation-model", model.name, *model.flags[2:]
    with tempfile.TemporaryDirectory() as folder:
        command = harness.run_command(*harness.DRAGOMAN, "transcribe", recording, *flags, "--out", folder)
    return {
        "command": command.processor_seconds,
        "Python": harness.in_own_process(_time_transcriber, model, speech_model, recording),
        "server": server_seconds(model, [*model.flags, "--model", speech_model], [form], [form]),
    }


def _time_transcriber(model: ChosenModel, speech_model: str, recording: Path) -> float:
    transcriber = dragoman.Transcriber(
        speech_model, target=model.target, translation_model=model.name, threads=model.threads
    )
    transcriber.transcribe(recording)
    started = time.process_time()
    transcriber.transcribe(recording).render("srt")
    return time.process_time() - started
