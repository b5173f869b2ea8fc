"""The Transformer of "Attention Is All You Need" as a translation toolkit.

    from dragoman import Translator

    with Translator(target="de") as translator:
        print(translator.translate(["Good morning.", "It is raining."]))

The names exported here are the whole public Python interface. Each loads on first use, so that
translating never imports torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dragoman.attention_view.view import AttentionView as AttentionView
    from dragoman.attention_view.view import attend as attend
    from dragoman.corpus.new_tokenizer import learn_tokenizer as learn_tokenizer
    from dragoman.decoding.model_info import ModelInfo as ModelInfo
    from dragoman.decoding.model_info import get_models as get_models
    from dragoman.decoding.model_info import info as info
    from dragoman.documents.subtitles.layout import Subtitle as Subtitle
    from dragoman.errors import DragomanError as DragomanError
    from dragoman.errors import DragomanWarning as DragomanWarning
    from dragoman.evaluation.report import Evaluation as Evaluation
    from dragoman.evaluation.report import evaluate as evaluate
    from dragoman.model.attention import attention as attention
    from dragoman.model.transformer import Transformer as Transformer
    from dragoman.model.transformer import label_smoothed_cross_entropy as label_smoothed_cross_entropy
    from dragoman.model_store.exporting import export as export
    from dragoman.model_store.inventory import ListedModel as ListedModel
    from dragoman.model_store.inventory import list_models as list_models
    from dragoman.model_store.inventory import remove_model as remove_model
    from dragoman.model_store.tokenizer import Tokenizer as Tokenizer
    from dragoman.paper_page.page import PaperPage as PaperPage
    from dragoman.paper_page.page import draw_paper as draw_paper
    from dragoman.parsing.parser import Parser as Parser
    from dragoman.parsing.scoring import score_trees as score_trees
    from dragoman.parsing.treebank import read_treebank as read_treebank
    from dragoman.parsing.treebank import write_treebank as write_treebank
    from dragoman.parsing.trees import Tree as Tree
    from dragoman.pipeline.lookup.glossary import Glossary as Glossary
    from dragoman.pipeline.lookup.memory_object import Memory as Memory
    from dragoman.pipeline.results import Alignment as Alignment
    from dragoman.pipeline.results import Alternative as Alternative
    from dragoman.pipeline.results import NearMatch as NearMatch
    from dragoman.pipeline.results import Notice as Notice
    from dragoman.pipeline.results import Sentence as Sentence
    from dragoman.pipeline.results import Translation as Translation
    from dragoman.server.launch import serve as serve
    from dragoman.speech.transcriber import Transcriber as Transcriber
    from dragoman.speech.transcript import Transcript as Transcript
    from dragoman.speech.transcript import Utterance as Utterance
    from dragoman.speech.transcript import Word as Word
    from dragoman.studies.ablation import ablate as ablate
    from dragoman.studies.copying import study_copying as study_copying
    from dragoman.studies.costs import study_costs as study_costs
    from dragoman.studies.distance import study_distance as study_distance
    from dragoman.studies.efficiency import study_efficiency as study_efficiency
    from dragoman.studies.head_edits import redirect_heads as redirect_heads
    from dragoman.studies.head_edits import silence_heads as silence_heads
    from dragoman.studies.heads import find_links as find_links
    from dragoman.studies.heads import study_heads as study_heads
    from dragoman.studies.positions import study_positions as study_positions
    from dragoman.studies.pronouns import study_pronouns as study_pronouns
    from dragoman.studies.syntax import study_syntax as study_syntax
    from dragoman.training.averaging import average as average
    from dragoman.training.checkpoints import Validation as Validation
    from dragoman.training.run import TrainingResult as TrainingResult
    from dragoman.training.run import train as train
    from dragoman.translator import Translator as Translator
    from dragoman.workflows.bulk.job import BulkResult as BulkResult
    from dragoman.workflows.bulk.job import ShardResult as ShardResult
    from dragoman.workflows.bulk.job import bulk as bulk
    from dragoman.workflows.file_job import FilesResult as FilesResult
    from dragoman.workflows.review.answers import ReviewResult as ReviewResult
    from dragoman.workflows.review.run import export_review as export_review
    from dragoman.workflows.review.run import import_review as import_review
    from dragoman.workflows.sync.result import SyncChange as SyncChange
    from dragoman.workflows.sync.result import SyncResult as SyncResult
    from dragoman.workflows.sync.run import sync as sync
    from dragoman.workflows.translate_file import translate_file as translate_file
    from dragoman.workflows.translate_file import translate_files as translate_files

__version__ = "1.0.0"

_EXPORTS = {
    "DragomanError": "errors",
    "DragomanWarning": "errors",
    "Translator": "translator",
    "info": "decoding.model_info",
    "ModelInfo": "decoding.model_info",
    "translate_file": "workflows.translate_file",
    "translate_files": "workflows.translate_file",
    "FilesResult": "workflows.file_job",
    "bulk": "workflows.bulk.job",
    "BulkResult": "workflows.bulk.job",
    "ShardResult": "workflows.bulk.job",
    "sync": "workflows.sync.run",
    "export_review": "workflows.review.run",
    "import_review": "workflows.review.run",
    "ReviewResult": "workflows.review.answers",
    "SyncChange": "workflows.sync.result",
    "SyncResult": "workflows.sync.result",
    "evaluate": "evaluation.report",
    "Evaluation": "evaluation.report",
    "ListedModel": "model_store.inventory",
    "get_models": "decoding.model_info",
    "list_models": "model_store.inventory",
    "remove_model": "model_store.inventory",
    "export": "model_store.exporting",
    "train": "training.run",
    "TrainingResult": "training.run",
    "Validation": "training.checkpoints",
    "average": "training.averaging",
    "Transformer": "model.transformer",
    "attention": "model.attention",
    "label_smoothed_cross_entropy": "model.transformer",
    "learn_tokenizer": "corpus.new_tokenizer",
    "Tokenizer": "model_store.tokenizer",
    "Glossary": "pipeline.lookup.glossary",
    "Memory": "pipeline.lookup.memory_object",
    "Translation": "pipeline.results",
    "Sentence": "pipeline.results",
    "Alternative": "pipeline.results",
    "Alignment": "pipeline.results",
    "NearMatch": "pipeline.results",
    "Notice": "pipeline.results",
    "Transcriber": "speech.transcriber",
    "Transcript": "speech.transcript",
    "Utterance": "speech.transcript",
    "Word": "speech.transcript",
    "Subtitle": "documents.subtitles.layout",
    "serve": "server.launch",
    "attend": "attention_view.view",
    "AttentionView": "attention_view.view",
    "draw_paper": "paper_page.page",
    "PaperPage": "paper_page.page",
    "Parser": "parsing.parser",
    "Tree": "parsing.trees",
    "read_treebank": "parsing.treebank",
    "write_treebank": "parsing.treebank",
    "score_trees": "parsing.scoring",
    "ablate": "studies.ablation",
    "study_costs": "studies.costs",
    "study_positions": "studies.positions",
    "study_heads": "studies.heads",
    "find_links": "studies.heads",
    "redirect_heads": "studies.head_edits",
    "silence_heads": "studies.head_edits",
    "study_pronouns": "studies.pronouns",
    "study_efficiency": "studies.efficiency",
    "study_copying": "studies.copying",
    "study_distance": "studies.distance",
    "study_syntax": "studies.syntax",
}
_NEED_TORCH = {"Transformer", "attention", "label_smoothed_cross_entropy"}


class _Absent(type):
    """Stands for a name that needs PyTorch, so that `help` and `import *` work. Any use is refused."""

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        if bases:
            bases[0]()

    def __call__(cls, *_: object, **__: object) -> Any:
        from dragoman.errors import missing_extra

        raise missing_extra(f"dragoman.{cls.__name__}", "train")

    @property
    def load(cls) -> "_Absent":
        return cls


if not TYPE_CHECKING:  # A type checker would take any misspelt name for one that `__getattr__` gives.
    __all__ = list(_EXPORTS)

    def __getattr__(name: str) -> Any:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'dragoman' has no attribute {name!r}")
        if name in _NEED_TORCH:
            try:
                importlib.import_module("torch")
            except ImportError:
                return _Absent(name, (), {"__doc__": "It needs PyTorch, from the 'train' extra."})
        return getattr(importlib.import_module(f"dragoman.{_EXPORTS[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
