import asyncio
import random

from support.servers import babbler

from dragoman import Translator
from dragoman.decoding.engine import EngineOptions
from dragoman.model_store.config import Direction
from dragoman.pipeline.session import Settings
from dragoman.server.models import Models
from dragoman.server.pairs import find_pairs
from dragoman.translator import session_of

LINES = ["The house is red.", "Where is the station?", "Mr Nakamura sold 14 boats.", "It rains again."]


async def served_sessions(model):
    pairs = find_pairs([model], (), ())
    models, sessions = Models(pairs, Settings(engine=EngineOptions(threads=2)), 1 << 30), []
    for pair in pairs.routes:
        async with models.using(pair) as loaded:
            sessions.append(loaded)
    return sessions


def test_directions_share_batches_and_each_keeps_its_own_translations(t5_small):
    sessions = asyncio.run(served_sessions(t5_small))
    [engine] = {session.route.engine for session in sessions}
    work = [(session, line) for session in sessions for line in LINES]
    random.Random(0).shuffle(work)
    mixed = engine.run(session.pipeline().text(line) for session, line in work)
    alone = {target: Translator(t5_small, target=target) for target in ("de", "fr", "ro")}
    assert len(sessions) == len(alone)
    for (session, line), found in zip(work, mixed, strict=True):
        [expected] = alone[session.target].details(line).sentences
        assert (found.translation, found.sentences[0].confidence) == (
            expected.translation,
            expected.confidence,
        )


def test_a_translator_that_detects_languages_has_one_engine_for_a_model(tmp_path):
    model = babbler(tmp_path, directions=(Direction("de", "en"), Direction("fr", "en", "fr:")))
    translator = Translator(model, source="auto")
    texts = ["Das Haus ist sehr groß und schön.", "La maison est très grande et belle."]
    sessions = [session_of(translator, sample=lambda text=text: text) for text in texts]
    assert [each.source for each in sessions] == ["de", "fr"]
    assert sessions[0].route.engine is sessions[1].route.engine
