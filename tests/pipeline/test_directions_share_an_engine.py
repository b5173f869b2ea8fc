import asyncio
import random

from dragoman import Translator
from dragoman.decoding.engine import EngineOptions
from dragoman.pipeline.options import Options
from dragoman.server.models import Models
from dragoman.server.pairs import find_pairs
from dragoman.server.settings import ServerSettings

LINES = ["The house is red.", "Where is the station?", "Mr Nakamura sold 14 boats.", "It rains again."]


async def served_pipelines(model):
    pairs = find_pairs([model], (), ())
    models, pipelines = Models(pairs, ServerSettings(), EngineOptions(threads=2)), []
    for pair in pairs.routes:
        async with models.using(pair) as loaded:
            pipelines.append(loaded.pipeline)
    return pipelines


def test_directions_share_batches_and_each_keeps_its_own_translations(t5_small):
    pipelines = asyncio.run(served_pipelines(t5_small))
    [engine] = {pipeline.engine for pipeline in pipelines}
    work = [(pipeline, line) for pipeline in pipelines for line in LINES]
    random.Random(0).shuffle(work)
    mixed = engine.run(pipeline.text(line, Options()) for pipeline, line in work)
    alone = {target: Translator(t5_small, target=target) for target in ("de", "fr", "ro")}
    assert len(pipelines) == len(alone)
    for (pipeline, line), found in zip(work, mixed, strict=True):
        [expected] = alone[pipeline.target].details(line).sentences
        assert (found.translation, found.sentences[0].confidence) == (
            expected.translation,
            expected.confidence,
        )
