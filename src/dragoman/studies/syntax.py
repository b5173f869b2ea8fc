"""The paper's appendix, tested: does one head follow a treebank's links better than a simple guess?"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from dragoman.attention_view.view import LONGEST_ATTENDED
from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.files.lines import read_lines
from dragoman.parsing.treebank import trees_in
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.direct import Direct
from dragoman.studies.dependencies import RULES, Link, Sentence
from dragoman.studies.evaluator import unrounded
from dragoman.studies.heads import FAR
from dragoman.studies.reports import markdown_table, new_figure, results_folder, save_report
from dragoman.studies.uncertainty import percentage
from dragoman.studies.words import Words
from dragoman.translator import Translator, session_of

_FEWEST_LINKS = 20


@dataclass(frozen=True)
class LinkScore:
    """One relation's held-out links, and the share of them that each way of guessing gets right."""

    relation: str
    distant: bool
    """Whether these are only the links of 5 or more words."""
    links: int
    head: str
    """The encoder head that did best on the other sentences, as layer.head; likewise `offset`."""
    head_share: float
    offset: int
    offset_share: float
    rule: str
    rule_share: float
    uniform_share: float
    rule_failures: int
    head_share_where_rule_fails: float | None


@dataclass(frozen=True)
class SyntaxReport:
    """`str` gives the table in Markdown."""

    sentences: int
    left_out: int
    """Sentences with links that were too long, or that the model's pieces could not spell."""
    scores: tuple[LinkScore, ...]

    def __str__(self) -> str:
        headings = ["link", "held out", "best head", "best offset", "rule", "uniform", "head, if rule fails"]
        rules = "; ".join(
            f"{name}: {rule}" for name, rule in {x.relation: x.rule for x in self.scores}.items()
        )
        return (
            f"{markdown_table(headings, map(_cells, self.scores))}\n\nSentences: {self.sentences:,}, and "
            f"{self.left_out:,} left out. Heads and offsets were chosen on half of them, and are scored on "
            f"the rest, ± a 95% confidence interval. The rules know the parts of speech ({rules})."
        )

    def save(self, folder: Path) -> None:
        """Write `syntax.md`, `syntax.json` and `syntax.png`."""
        figure = new_figure(8, 1 + 0.6 * len(self.scores))
        axes, places = figure.subplots(), np.arange(len(self.scores))
        for shift, name in enumerate(("head", "offset", "rule", "uniform")):
            shares = [100 * getattr(each, f"{name}_share") for each in self.scores]
            axes.barh(places + 0.2 * shift - 0.3, shares, 0.2, label=name)
        axes.set_yticks(places, list(map(_title, self.scores)))
        axes.set(xlabel="held-out links found, %", xlim=(0, 100), ylim=(len(places) - 0.5, -0.5))
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        save_report(self, figure, folder, "syntax")


def _title(score: LinkScore) -> str:
    return f"{score.relation}, {FAR}+ words" if score.distant else score.relation


def _cells(score: LinkScore) -> list[str]:
    hard = score.head_share_where_rule_fails
    return [
        _title(score),
        f"{score.links:,}",
        f"{score.head}: {percentage(score.head_share, score.links)}",
        f"{score.offset:+}: {percentage(score.offset_share, score.links)}",
        percentage(score.rule_share, score.links),
        f"{score.uniform_share:.0%}",
        "" if hard is None else percentage(hard, score.rule_failures),
    ]


@dataclass(frozen=True)
class Outcome:
    """Who found one link."""

    link: Link
    held_out: bool
    heads: np.ndarray
    """`[layers, heads]`: true where the dependent's most attended other word is its governor."""
    rule: bool
    uniform: float

    @property
    def offset(self) -> int:
        return self.link.governor - self.link.dependent


def study_syntax(
    translator: Translator, treebank: PathLike | Iterable[PathLike], *, out: PathLike | None = None
) -> SyntaxReport:
    """Choose an encoder head for each relation on half of an English treebank, and score it on the rest."""
    paths = [Path(file) for file in one_or_many(treebank)]
    trees = (tree for path in paths for tree in trees_in(read_lines(path), str(path)))
    sentences = [sentence for sentence in map(Sentence.of, trees) if sentence.links]
    folder = results_folder(out)
    model = session_of(unrounded(translator)).one_model("Attention")
    jobs = (_outcomes(model, sentence, index % 2 == 1) for index, sentence in enumerate(sentences))
    found = [each for each in model.engine.run(jobs) if each is not None]
    scores = tuple(score_links([outcome for each in found for outcome in each]))
    if not scores:
        raise DragomanError(
            f"{', '.join(map(str, paths))} gave too few links: each half of the sentences needs "
            f"{_FEWEST_LINKS} of one kind. Give more English trees, with the Penn Treebank's labels."
        )
    report = SyntaxReport(len(found), len(sentences) - len(found), scores)
    if folder:
        report.save(folder)
    return report


def _outcomes(model: Direct, sentence: Sentence, held_out: bool) -> Job[list[Outcome] | None]:
    framing, vocabulary = model.framing, model.engine.folder.vocabulary
    source = framing.source(vocabulary.encode(sentence.text))
    pieces = [vocabulary.source_piece(token) for token in source]
    words = Words.given(sentence.words, pieces, len(framing.source_prefix))
    if words is None or len(source) > min(LONGEST_ATTENDED, framing.longest):
        return None
    scores = yield ScoreRequest(source, framing.target(()), attention=True)
    shares = words.gather(scores.attention.encoder, words)
    favourites = np.where(np.eye(len(words.texts), dtype=bool), -1, shares).argmax(-1)
    chance = 1 / (len(words.texts) - 1)
    return [
        Outcome(
            link,
            held_out,
            favourites[..., link.dependent] == link.governor,
            sentence.guess(link) == link.governor,
            chance,
        )
        for link in sentence.links
    ]


def score_links(outcomes: Sequence[Outcome]) -> Iterator[LinkScore]:
    for distant in (False, True):
        for relation, rule in RULES.items():
            own = [each for each in outcomes if each.link.relation == relation]
            own = [each for each in own if not distant or abs(each.offset) >= FAR]
            chosen_on, tested = ([each for each in own if each.held_out == half] for half in (False, True))
            if min(len(chosen_on), len(tested)) < _FEWEST_LINKS:
                continue
            hits = np.sum([each.heads for each in chosen_on], axis=0)
            layer, head = np.unravel_index(hits.argmax(), hits.shape)
            [(offset, _)] = Counter(each.offset for each in chosen_on).most_common(1)
            hard = [bool(each.heads[layer, head]) for each in tested if not each.rule]
            yield LinkScore(
                relation=relation,
                distant=distant,
                links=len(tested),
                head=f"{layer + 1}.{head + 1}",
                head_share=fmean(bool(each.heads[layer, head]) for each in tested),
                offset=offset,
                offset_share=fmean(each.offset == offset for each in tested),
                rule=rule,
                rule_share=fmean(each.rule for each in tested),
                uniform_share=fmean(each.uniform for each in tested),
                rule_failures=len(hard),
                head_share_where_rule_fails=fmean(hard) if hard else None,
            )
