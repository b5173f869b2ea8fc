"""The results that come with the package, each beside what the paper says.

A file in `results/` is the JSON that a study wrote, copied there unchanged.
"""

import json
from dataclasses import dataclass, fields
from importlib import resources
from typing import Any

from dragoman.schema import from_mapping
from dragoman.studies.ablation_report import Ablation
from dragoman.studies.copying import CopyScores
from dragoman.studies.costs import LayerCosts
from dragoman.studies.distance import DistanceRuns
from dragoman.studies.efficiency import Efficiency
from dragoman.studies.heads import HeadReport
from dragoman.studies.positions import PositionScores
from dragoman.studies.pronouns import PronounReport
from dragoman.studies.syntax import SyntaxReport

_MULTI30K = "--train train.en train.de --valid val.en val.de"
_T5 = "--model google-t5/t5-small"


@dataclass(frozen=True)
class Study:
    name: str
    """Of its file in `results/`, without the suffix."""
    title: str
    paper: str
    """What the paper reports."""
    method: str
    command: str
    kind: type
    """The dataclass that the study returns."""
    absent: str = "not run yet"
    """What to say while there are no results."""

    def report(self) -> Any:
        """What the study returned, or None."""
        file = resources.files("dragoman.studies") / "results" / f"{self.name}.json"
        if not file.is_file():
            return None
        values = json.loads(file.read_text("utf-8"))
        return from_mapping(self.kind, {each.name: values[each.name] for each in fields(self.kind)})

    def status(self) -> str:
        """A grid's file also lists the runs that are still to come, with the paper's figures for them."""
        report = self.report()
        if not isinstance(report, Ablation):
            return self.absent if report is None else "measured"
        finished = sum(run.bleu is not None for run in report.runs)
        if finished == len(report.runs):
            return "measured"
        return f"{finished} of {len(report.runs)} runs so far" if finished else self.absent


STUDIES = (
    Study(
        "heads",
        "Do heads have jobs?",
        "Single heads clearly learn different tasks (§4 and the appendix).",
        "The share of each of t5-small's heads' attention that goes to one target, in news (newstest2013).",
        f"head -200 newstest2013.en | dragoman study heads {_T5} --to de --out heads",
        HeadReport,
    ),
    Study(
        "syntax",
        "Do heads follow syntax?",
        "Heads follow a sentence's structure, and distant dependencies (the appendix).",
        "How often t5-small's best head finds a link in the MASC treebank (Ide et al. 2008).",
        f"dragoman study syntax masc.trees {_T5} --to de --out syntax",
        SyntaxReport,
    ),
    Study(
        "syntax-firefox",
        "Do they in another model?",
        "It shows the heads of only one model.",
        "The same links, and Firefox's English to Portuguese model.",
        "dragoman study syntax masc.trees --model firefox:en-pt --out syntax-firefox",
        SyntaxReport,
    ),
    Study(
        "pronouns",
        "Do heads resolve pronouns?",
        "Two heads seem to take part in resolving a pronoun (the appendix).",
        "The gender that t5-small gives to “it” in German, when two heads are silenced or redirected.",
        f"dragoman study pronouns {_T5} --out pronouns",
        PronounReport,
    ),
    Study(
        "table-3",
        "Which parts matter?",
        "One head is worse than several, a bigger model is better, and learned positions do as well as "
        "sinusoids (Table 3).",
        "A small model on Multi30k (Elliott et al. 2016). The paper's BLEU is tokenised and is for other "
        "text, so compare the changes, not the scores.",
        f"dragoman ablate recipes/ablations/multi30k.toml {_MULTI30K} --out grid",
        Ablation,
    ),
    Study(
        "table-3-sample",
        "Do dropout and label smoothing help?",
        "Dropout prevents overfitting. Label smoothing hurts perplexity, and helps BLEU (§5.4 and Table 3).",
        "The same model, on so little text that it can overfit. Again, compare the changes.",
        f"dragoman ablate recipes/ablations/multi30k-sample.toml {_MULTI30K} --out sample",
        Ablation,
    ),
    Study(
        "efficiency",
        "Is it cheaper to train than a recurrent model?",
        "The Transformer beats recurrent models' BLEU, for a fraction of their training (Table 2).",
        "A small Transformer and an LSTM with attention, trained on the same batches of Multi30k.",
        f"dragoman study efficiency {_MULTI30K} --out efficiency",
        Efficiency,
    ),
    Study(
        "distance",
        "Are distant words easier to link?",
        "The shorter the path between two positions, the easier a dependency is to learn (§4).",
        "The steps that each kind of layer needs to learn to recall one symbol from ever further back.",
        "dragoman study distance --out distance",
        DistanceRuns,
    ),
    Study(
        "costs",
        "What does a layer cost?",
        "Self-attention is faster than recurrence while the length is under the width (§4 and Table 1).",
        "One layer's time and memory against the length. The manual's page of experiments has one machine's.",
        "dragoman study costs --threads 2 --out costs",
        LayerCosts,
        absent="run it on your machine",
    ),
    Study(
        "copying",
        "Are positions needed?",
        "Without recurrence or convolution, the model must be told the order of its input (§3.5).",
        "Copying and reversing random symbols, with each kind of position and with none.",
        "dragoman study copying --out copying",
        CopyScores,
    ),
    Study(
        "positions",
        "Do sinusoids carry over to longer sentences?",
        "Sinusoids may let the model extrapolate to lengths that it has not seen (§3.5).",
        "Small models trained on Multi30k's short sentences, and scored by length.",
        f"dragoman study positions {_MULTI30K} --out positions",
        PositionScores,
    ),
)
