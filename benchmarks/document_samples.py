"""`documents.py --samples`: what reading translations back refuses, leaves out and costs, on real files."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
from chosen_model import ChosenModel

from dragoman import DragomanError
from dragoman.documents.document import Catalogue, Document, accepted
from dragoman.documents.formats import identify, parse
from dragoman.pipeline.results import TranslatedSegment
from dragoman.pipeline.session import Session
from dragoman.text.segment import Segment
from dragoman.translator import session_of
from dragoman.workflows.translate_document import render, searched_again, translate_passages


def lengthened(segment: Segment) -> Segment:
    """A stand-in for the model. Every word changes, so that every writer has to run."""
    return tuple(
        re.sub(r"[^\W\d_]+", r"\g<0>ão", part) if isinstance(part, str) else part for part in segment
    )


def count_sample(name: str, content: bytes, session: Session, most: int) -> Counter[str]:
    """The check's time is that of writing with it, less that of writing without it."""
    started, columns = time.process_time(), ["sourceString"] if name.endswith(".csv") else []
    document = parse(content, name, source="en", target=session.target, columns=columns)
    is_catalogue = isinstance(document, Catalogue)
    passages = (
        [p for entry in document.entries for p in entry.passages] if is_catalogue else document.passages
    )
    if len(passages) > most:
        results = {passage: TranslatedSegment(lengthened(passage.prose)) for passage in passages}
    else:
        results = translate_passages(passages, session, None)
    write_unchecked(document, results, session.target)
    plain = time.process_time() - started
    counts = Counter({"files": 1, "passages": len(passages), "seconds": plain})
    started = time.process_time()
    write_unchecked(document, results, session.target)
    writing, started = time.process_time() - started, time.process_time()
    try:
        broken = render(document, name, results, session.target).left_out
        if broken:
            results = searched_again(results, broken, session)
            counts["untranslated"] = len(render(document, name, results, session.target).left_out)
        counts["searched again"] = len(broken)
    except DragomanError:
        counts["refused"] = 1
    counts["added seconds"] = time.process_time() - started - writing
    return counts


def samples(folders: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    """Corpora and memories are no documents, and the apps' translations no sources."""
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".mo":
            yield f"{path.parent.name}.po", as_po(path)
        elif not re.search(r"(?i)pt-r?br", f"{path.parent.name}/{path.name}"):
            yield path.name, path.read_bytes()


def as_po(compiled: Path) -> bytes:
    """Compiling drops the flags, so no placeholder of these can be numbered."""
    import polib

    catalogue = polib.POFile()
    for entry in polib.mofile(str(compiled)):
        forms = {0: "", 1: ""} if entry.msgid_plural else {}
        fields = {name: getattr(entry, name) for name in ("msgctxt", "msgid", "msgid_plural")}
        catalogue.append(polib.POEntry(**fields, msgstr_plural=forms))
    return str(catalogue).encode()


def write_unchecked(document: Document, results: dict, target: str | None) -> bytes:
    translations = accepted(list(results), (result.segment for result in results.values()))
    if isinstance(document, Catalogue):
        return document.write(translations, (), target)
    return document.assemble(translations, target)


def count_samples(model: ChosenModel, folders: Sequence[Path], most: int) -> None:
    session, totals = session_of(model.translator()), defaultdict(Counter)
    for name, content in samples(folders):
        format = identify(name, content).format
        if not format.is_plain_text:
            totals[format.kind].update(count_sample(name, content, session, most))
    for counts in list(totals.values()):
        totals["all"].update(counts)
    names = ("files", "refused", "passages", "searched again", "untranslated")
    harness.print_header("kind", *names, "processor seconds", "added by the check")
    for kind, counts in totals.items():
        times = (f"{counts[name]:.2f}" for name in ("seconds", "added seconds"))
        harness.print_row(kind, *(f"{counts[name]:,}" for name in names), *times)
