"""The paper's appendix in numbers: where each attention head looks."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.attention_view.view import AttentionView, attend, attention_job
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError, warn
from dragoman.paths import PathLike
from dragoman.pipeline.session import Session
from dragoman.studies.evaluator import unrounded
from dragoman.studies.reports import markdown_table, new_figure, results_folder, save_report
from dragoman.studies.words import Words
from dragoman.translator import Translator, session_of

FAR = 5
"""In words. A punctuation mark counts as a word."""
_TARGETS = {
    "previous": "the previous word",
    "next": "the next word",
    "far": f"{FAR} or more words away",
    "aligned": "the aligned source word",
}
_LISTED = 3


@dataclass(frozen=True)
class HeadShare:
    """The mean share of one head's attention that goes to one target."""

    attention: str
    """"encoder", "decoder" or "cross"."""
    target: str
    """"previous", "next", "far" or "aligned"."""
    layer: int
    """From 1, as is `head`."""
    head: int
    share: float


@dataclass(frozen=True)
class HeadReport:
    """`str` gives the leading heads in Markdown."""

    sentences: int
    aligned_words: int
    """Words that stand once in a source and once in its translation, such as names and numbers. Only these
    are known to be aligned without asking the attention itself."""
    shares: tuple[HeadShare, ...]
    decoder_attends: bool = True
    """False for an SSRU decoder, which has no self-attention."""

    def _groups(self) -> Iterator[tuple[str, list[HeadShare]]]:
        for (kind, target), own in itertools.groupby(self.shares, lambda each: (each.attention, each.target)):
            yield f"{kind}: {_TARGETS[target]}", list(own)

    def __str__(self) -> str:
        rows = []
        for title, own in self._groups():
            best = sorted(own, key=lambda each: -each.share)[:_LISTED]
            leaders = ", ".join(f"{each.layer}.{each.head} ({each.share:.0%})" for each in best)
            rows.append([title, leaders, f"{np.median([each.share for each in own]):.0%}"])
        table = markdown_table(["attention to", "leading heads, as layer.head", "median head"], rows)
        text = f"{table}\n\nSentences: {self.sentences:,}. Aligned words: {self.aligned_words:,}."
        if not self.decoder_attends:
            text += " The decoder has no self-attention heads: it has a recurrent unit (SSRU) in their place."
        return text

    def save(self, folder: Path) -> None:
        """Write `heads.md`, `heads.json` and `heads.png`."""
        groups = list(self._groups())
        figure = new_figure(10, 5)
        for index, (title, own) in enumerate(groups, 1):
            layers, heads = own[-1].layer, own[-1].head
            axes = figure.add_subplot(2, 3, index, title=title, xlabel="head", ylabel="layer")
            grid = np.reshape([each.share for each in own], (layers, heads))
            extent = (0.5, heads + 0.5, 0.5, layers + 0.5)
            image = axes.imshow(grid, "Blues", vmin=0, vmax=1, origin="lower", extent=extent, aspect="auto")
            axes.locator_params(integer=True)
        if groups:
            figure.colorbar(image, ax=figure.axes, label="share of attention", shrink=0.7)
        save_report(self, figure, folder, "heads")


@dataclass(frozen=True)
class HeadLink:
    """One encoder head's attention from one word to another."""

    layer: int
    head: int
    share: float
    favourite: str
    """The word that gets most of this head's attention, the attending word aside."""


def study_heads(
    translator: Translator, lines: Iterable[str] | str, *, out: PathLike | None = None
) -> HeadReport:
    """Translate each line as one sentence, and average every head's attention over the words."""
    folder = results_folder(out)
    session = session_of(unrounded(translator))
    numbered = enumerate([lines] if isinstance(lines, str) else lines, 1)
    totals: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(()))
    counts: Counter[tuple[str, str]] = Counter()
    sentences = 0
    for found in session.route.engine.run(_shares(session, *each) for each in numbered if each[1].strip()):
        if isinstance(found, str):
            warn(found)
            continue
        sentences += 1
        for key, shares in found.items():
            totals[key] = totals[key] + shares.sum(-1)
            counts[key] += shares.shape[-1]
    if not sentences:
        raise DragomanError("There is no sentence to study. Give one on each line.")
    means = tuple(
        HeadShare(*key, layer + 1, head + 1, float(total / counts[key]))
        for key in +counts
        for (layer, head), total in np.ndenumerate(totals[key])
    )
    decoder_attends = not session.route.engine.folder.config.architecture.ssru
    report = HeadReport(sentences, counts["cross", "aligned"], means, decoder_attends)
    if folder:
        report.save(folder)
    return report


def find_links(translator: Translator, text: str, word: str, other: str) -> list[HeadLink]:
    """Every encoder head, by how much the first `word` of the text attends to the first `other`."""
    view = attend(unrounded(translator), text)
    source = Words.of(view.source_pieces, view.prompt_length)
    query, key = source.index(word), source.index(other)
    shares = source.gather(view.encoder, source)[:, :, query]
    rivals = np.where(np.arange(len(source.texts)) == query, -1, shares).argmax(-1)
    links = [
        HeadLink(layer + 1, head + 1, float(share), source.texts[rivals[layer, head]])
        for (layer, head), share in np.ndenumerate(shares[..., key])
    ]
    return sorted(links, key=lambda link: -link.share)


def _shares(session: Session, number: int, line: str) -> Job[dict[tuple[str, str], np.ndarray] | str]:
    try:
        return word_shares((yield from attention_job(session, line)))
    except DragomanError as error:
        return f"line {number} is left out: {error}"


def word_shares(view: AttentionView) -> dict[tuple[str, str], np.ndarray]:
    """By attention and target: `[layers, heads, words]`, for the words that have such a target."""
    source = Words.of(view.source_pieces, view.prompt_length)
    written, read = Words.of(view.target_pieces), Words.of(["<s>", *view.target_pieces[:-1]])
    found = {}
    for kind, words, weights in (("encoder", source, view.encoder), ("decoder", read, view.decoder)):
        shares, places = words.gather(weights, words), np.arange(len(words.texts))
        offsets = places - places[:, None]
        targets = {"previous": offsets == -1, "next": offsets == 1, "far": abs(offsets) >= FAR}
        if kind == "decoder":
            targets = {"previous": offsets == -1, "far": offsets <= -FAR}
        for target, wanted in targets.items():
            found[kind, target] = (shares * wanted).sum(-1)[..., wanted.any(-1)]
    same = [word for word in written.texts if word.isalnum() and len(word) > 1]
    same = [word for word in same if written.texts.count(word) == source.texts.count(word) == 1]
    rows = [written.members[written.texts.index(word)].argmax() for word in same]  # The step that begins it.
    columns = [source.texts.index(word) for word in same]
    found["cross", "aligned"] = (view.cross @ source.members.T)[:, :, rows, columns]
    return found
