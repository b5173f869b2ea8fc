"""A sync whose model writes capitals, so that a test can tell what every target should hold."""

import warnings
from pathlib import Path

from dragoman.pipeline.options import Options
from dragoman.pipeline.results import TranslatedSegment
from dragoman.pipeline.session import Settings
from dragoman.workflows.sync.run import choose_project, sync_project
from support.segments import upper


class Capitals:
    source, identity, options = None, "capitals", Options()

    def __init__(self, target):
        self.target = target

    def wrong_language(self, text):
        return None

    def segments(self, segments, journal=None):
        for segment in segments:
            yield TranslatedSegment(upper(segment), confidence=0.5)


def run(source=None, target=None, to=(), *, model=Capitals, columns=(), **settings):
    """The result, with the messages that were given as its `warnings`."""
    project = choose_project(source, target, to, Settings(), None, None, columns)
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = sync_project(project, lambda language, _: model(language), **settings)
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
