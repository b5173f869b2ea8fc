"""What translating a PDF costs through the command, start-up included, and how that grows with its pages.

A longer file is the given one several times over, each copy with objects and fonts of its own. The model
translates a repeated sentence only once, so the last column, with no model, is the one that shows the growth:
it is reading, fitting, writing and reading back, with each word made a little longer.
"""

import hashlib
import re
import statistics
import tempfile
import time
from pathlib import Path

from harness import DRAGOMAN, FIREFOX, in_own_process, make_parser, print_header, print_row, run_command


def repeat(source: Path, copies: int, path: Path) -> int:
    """Returns the number of pages."""
    from pypdf import PdfWriter

    writer = PdfWriter(clone_from=source)
    for _ in range(copies - 1):
        writer.append(source)
    if copies == 1:
        path.write_bytes(source.read_bytes())
    else:
        writer.write(path)
    return len(writer.pages)


def without_a_model(path: Path) -> tuple[float, float]:
    """Processor seconds for reading, and for the rest."""
    import dragoman.documents.pdf.document  # noqa: F401  Importing it is not to be timed.
    from dragoman.documents.formats import parse
    from dragoman.documents.read_back import render_sound

    started = time.process_time()
    document = parse(path.read_bytes(), path.name, target="pt")
    read = time.process_time()
    longer = {
        passage: tuple(
            re.sub(r"(?<=[a-z]{3})\b", "o", part) if isinstance(part, str) else part
            for part in passage.segment
        )
        for passage in document.passages
    }
    render_sound(document, path.name, longer, "pt")
    return read - started, time.process_time() - read


def main() -> None:
    parser = make_parser(__doc__, FIREFOX)
    parser.add_argument("source", type=Path, help="a PDF in English")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10], help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    arguments = parser.parse_args()
    options = ["--model", arguments.model, "--threads", arguments.threads]
    options += ["--to", arguments.to] if arguments.to else []
    print_header(
        "pages", "processor s", "peak MB", "the same bytes", "reading and writing alone, processor s"
    )
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source.pdf"), Path(folder, "output.pdf")
        for copies in arguments.copies:
            # A child's peak memory starts from its parent's, which must therefore stay small.
            pages, costs, digests = in_own_process(repeat, arguments.source, copies, source), [], set()
            for _ in range(arguments.rounds):
                costs.append(run_command(*DRAGOMAN, "translate", "-i", source, "-o", output, *options))
                digests.add(hashlib.sha256(output.read_bytes()).digest())
            print_row(
                pages,
                f"{statistics.median(cost.processor_seconds for cost in costs):.2f}",
                f"{max(cost.megabytes for cost in costs):.0f}",
                "yes" if len(digests) == 1 else "no",
                "{:.2f} and {:.2f}".format(*in_own_process(without_a_model, source)),
            )


if __name__ == "__main__":
    main()
