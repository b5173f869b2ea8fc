"""Time and peak memory of each file format, at one size and at ten times that.

    python benchmarks/documents.py tatoeba.en
    python benchmarks/documents.py tatoeba.en --sentences 200 --to de --formats text docx

The files are built from lines spread evenly over the given one, each with a word in bold where the format has
such a thing. Every run has a process of its own. Without `--to`, upper-casing stands in for the model.
"""

import argparse
import html
import json
import multiprocessing
import tempfile
import time
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from translation_worker import peak_megabytes

from dragoman import Translator, translate_file
from dragoman.documents.formats import format_named, parse
from dragoman.files.lines import read_lines

FORMATS = ("text", "markdown", "html", "srt", "vtt", "po", "xliff", "docx")
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def clock(seconds: int, format: str) -> str:
    return (
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{',' if format == 'srt' else '.'}000"
    )


def entries(format: str, lines: Sequence[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        first, second, rest = [*html.escape(line, quote=False).split(" ", 2), "", ""][:3]
        tagged = f"{first} <b>{second}</b> {rest}"
        cue = f"{number + 1}\n{clock(2 * number, format)} --> {clock(2 * number + 1, format)}\n{tagged}\n\n"
        runs = ((f"{first} ", ""), (second, "<w:rPr><w:b/></w:rPr>"), (f" {rest}", ""))
        yield {
            "text": f"{line}\n",
            "markdown": f"{first} **{second}** {rest}\n\n",
            "html": f"<p>{tagged}</p>\n",
            "srt": cue,
            "vtt": cue,
            "po": f'msgctxt "{number}"\nmsgid {json.dumps(tagged, ensure_ascii=False)}\nmsgstr ""\n\n',
            "xliff": f'<trans-unit><source>{first} <g id="1">{second}</g> {rest}</source></trans-unit>\n',
            "docx": f"<w:p>{''.join(f'<w:r>{look}<w:t>{text}</w:t></w:r>' for text, look in runs)}</w:p>",
        }[format]


def build(path: Path, format: str, lines: Sequence[str]) -> None:
    body = "".join(entries(format, lines))
    if format == "docx":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("[Content_Types].xml", "<Types/>")
            archive.writestr(
                "word/document.xml", f'<w:document xmlns:w="{WORD}"><w:body>{body}</w:body></w:document>'
            )
    else:
        frame = {"vtt": "WEBVTT\n\n%s", "xliff": '<xliff version="1.2"><file><body>%s</body></file></xliff>'}
        path.write_text(frame.get(format, "%s") % body, encoding="utf-8")


def measure(path: Path, format: str, target: str | None) -> tuple[float, float]:
    """Seconds, without imports or loading the model, and the process's peak in MB."""
    warnings.simplefilter("ignore")
    translator = Translator(target=target) if target else None
    parse(path.with_suffix(".first").read_bytes(), "first", format=format_named(format))
    started = time.perf_counter()
    if translator:
        translate_file(translator, path, path.with_suffix(".out"), format=format)
    else:
        document = parse(path.read_bytes(), path.name, format=format_named(format))
        document.render(
            tuple(part.upper() if isinstance(part, str) else part for part in segment)
            for segment in document.segments
        )
    return time.perf_counter() - started, peak_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("lines", type=Path)
    parser.add_argument("--sentences", type=int, default=2000, help="in the smaller file")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--to", help="translate with the default model for this language")
    arguments = parser.parse_args()
    lines = list(dict.fromkeys(read_lines(arguments.lines)))
    sizes = arguments.sentences, 10 * arguments.sentences
    if len(lines) < sizes[1]:
        parser.error(f"{arguments.lines} has fewer than {sizes[1]} different lines")
    print(f"| format | seconds, {sizes[0]:,} | {sizes[1]:,} | peak MB, {sizes[0]:,} | {sizes[1]:,} |")
    print("|---|---|---|---|---|")
    for format in arguments.formats:
        seconds, peaks = zip(
            *(run(format, lines[:: len(lines) // n][:n], arguments.to) for n in sizes), strict=True
        )
        print(
            f"| {format} | {seconds[0]:.2f} | {seconds[1]:.2f} | {peaks[0]:.0f} | {peaks[1]:.0f} |",
            flush=True,
        )


def run(format: str, lines: Sequence[str], target: str | None) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
        path = Path(folder, "sample.in")
        build(path, format, lines)
        build(path.with_suffix(".first"), format, lines[:1])
        return pool.apply(measure, (path, format, target))


if __name__ == "__main__":
    main()
