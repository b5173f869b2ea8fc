"""The Transformer of "Attention Is All You Need" as a translation toolkit.

The names exported here are the whole public Python interface. Each loads on first use, so that
translating never imports torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dragoman.description import ModelInfo as ModelInfo
    from dragoman.description import info as info
    from dragoman.documents.tasks import translate_file as translate_file
    from dragoman.errors import DragomanError as DragomanError
    from dragoman.errors import DragomanWarning as DragomanWarning
    from dragoman.evaluation.report import Evaluation as Evaluation
    from dragoman.evaluation.report import evaluate as evaluate
    from dragoman.folder.exporting import export as export
    from dragoman.pipeline.results import Alignment as Alignment
    from dragoman.pipeline.results import Alternative as Alternative
    from dragoman.pipeline.results import Notice as Notice
    from dragoman.pipeline.results import Sentence as Sentence
    from dragoman.pipeline.results import Translation as Translation
    from dragoman.server.launch import serve as serve
    from dragoman.studies.ablation.running import ablate as ablate
    from dragoman.studies.attention import AttentionView as AttentionView
    from dragoman.studies.attention import attend as attend
    from dragoman.studies.costs import study_costs as study_costs
    from dragoman.studies.heads import find_links as find_links
    from dragoman.studies.heads import study_heads as study_heads
    from dragoman.studies.parsing.parser import Parser as Parser
    from dragoman.studies.parsing.scoring import score_trees as score_trees
    from dragoman.studies.parsing.treebank import read_treebank as read_treebank
    from dragoman.studies.parsing.treebank import write_treebank as write_treebank
    from dragoman.studies.parsing.trees import Tree as Tree
    from dragoman.studies.positions import study_positions as study_positions
    from dragoman.text.glossary import Glossary as Glossary
    from dragoman.training.averaging import average as average
    from dragoman.training.history import Validation as Validation
    from dragoman.training.run import TrainingResult as TrainingResult
    from dragoman.training.run import train as train
    from dragoman.translator import Translator as Translator

__version__ = "0.1.0"

_EXPORTS = {
    "DragomanError": "errors",
    "DragomanWarning": "errors",
    "Translator": "translator",
    "info": "description",
    "ModelInfo": "description",
    "translate_file": "documents.tasks",
    "evaluate": "evaluation.report",
    "Evaluation": "evaluation.report",
    "export": "folder.exporting",
    "train": "training.run",
    "TrainingResult": "training.run",
    "Validation": "training.history",
    "average": "training.averaging",
    "Glossary": "text.glossary",
    "Translation": "pipeline.results",
    "Sentence": "pipeline.results",
    "Alternative": "pipeline.results",
    "Alignment": "pipeline.results",
    "Notice": "pipeline.results",
    "serve": "server.launch",
    "attend": "studies.attention",
    "AttentionView": "studies.attention",
    "Parser": "studies.parsing.parser",
    "Tree": "studies.parsing.trees",
    "read_treebank": "studies.parsing.treebank",
    "write_treebank": "studies.parsing.treebank",
    "score_trees": "studies.parsing.scoring",
    "ablate": "studies.ablation.running",
    "study_costs": "studies.costs",
    "study_positions": "studies.positions",
    "study_heads": "studies.heads",
    "find_links": "studies.heads",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'dragoman' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dragoman.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
