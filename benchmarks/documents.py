"""Time and peak memory of each file format, at one size and at ten times that.

    python benchmarks/documents.py data/multi30k/train.en
    python benchmarks/documents.py data/multi30k/train.en --sentences 200 2000 --different 2000
    python benchmarks/documents.py --samples data/formats data/projects data/apps

Each sentence has a word in bold, where the format has such a thing, and every run has a process of its own.
A file's repeated sentences are translated once. So with few different ones, which is the default, the time is
that of all but the model: reading, splitting, placing tags and writing.

With `--samples` it translates real files instead, and counts what reading them back costs: files that are
refused, passages that are searched again, and those that stay untranslated. A catalogue's finished entries
are translated too, and so are a compiled one's messages and a table's column `sourceString`.
"""

import html
import itertools
import json
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
from chosen_model import ChosenModel

from dragoman import translate_file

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


def measure(model: ChosenModel, folder: Path, format: str) -> tuple[float, float]:
    """Processor seconds, without imports or loading the model, and the process's peak in MB."""
    translator = model.translator()
    translate_file(translator, folder / "first", folder / "first.out", format=format)
    started = time.process_time()
    translate_file(translator, folder / "sample", folder / "sample.out", format=format)
    return time.process_time() - started, harness.peak_megabytes()


def run(model: ChosenModel, format: str, lines: Sequence[str], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build(folder / "first", format, lines[:10])  # One line may load the language identifier.
        build(folder / "sample", format, list(itertools.islice(itertools.cycle(lines), size)))
        return harness.in_own_process(measure, model, folder, format)


def main() -> None:
    parser = harness.make_parser(__doc__, harness.FIREFOX, threads=1)
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("source", type=Path, nargs="?", help="English sentences, one a line")
    given.add_argument("--samples", type=Path, nargs="+", help="folders of real files, to be read back")
    parser.add_argument(
        "--most", type=int, default=20_000, help="a sample with more passages gets a stand-in"
    )
    parser.add_argument("--sentences", type=int, nargs="+", default=[1500, 15_000], help="each file's size")
    parser.add_argument("--different", type=int, default=10, help="the most different sentences in a file")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()
    if arguments.samples:
        from document_samples import count_samples  # The rest must run with any release.

        count_samples(ChosenModel.of(arguments), arguments.samples, arguments.most)
        return
    model, lines = ChosenModel.of(arguments), harness.read_lines(arguments.source, arguments.different)
    harness.print_header("format", "sentences", "processor seconds", "peak MB")
    for format, size in itertools.product(arguments.formats, arguments.sentences):
        seconds, megabytes = run(model, format, lines, size)
        harness.print_row(format, f"{size:,}", f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
