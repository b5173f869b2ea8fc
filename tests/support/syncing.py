"""A sync whose model writes capitals, so that a test can tell what every target should hold."""

import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dragoman
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.results import TranslatedSegment
from support.segments import upper


class Capitals:
    source, identity, pairs = None, "capitals", ()

    def __init__(self, target):
        self.target = target

    def wrong_language(self, text):
        return None

    def texts(self, *_):
        raise AssertionError("A sync reads even plain text as passages.")

    def segments(self, segments, journal=None):
        for segment in segments:
            yield TranslatedSegment(upper(segment), confidence=0.5)


@contextmanager
def standing_in(model):
    """`model` takes the language, and stands in for its session. It is given the `pairs` that steer."""

    def steered(session, pairs):
        session.pairs = pairs
        return session

    with (
        mock.patch.object(OpenRoutes, "session", lambda routes, sample: model(routes.settings.target)),
        mock.patch("dragoman.workflows.sync.steering.steered", steered),
    ):
        yield


def run(source=None, target=None, to=(), *, model=Capitals, **settings):
    """The result, with the messages that were given as its `warnings`."""
    with standing_in(model), warnings.catch_warnings(record=True, action="always") as caught:
        result = dragoman.sync(source, target, to=to, **settings)
    result.warnings = [str(each.message) for each in caught]
    return result


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def get(name):
    return Path(name).read_bytes().decode()


def edit(name, old, new):
    assert old in get(name)
    put(name, get(name).replace(old, new, 1))


def everything():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
