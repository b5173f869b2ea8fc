"""Turns parallel files into a prepared corpus once, and finds it again while nothing has changed."""

import dataclasses
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from dragoman.corpus.building import Request, build, file_digest
from dragoman.corpus.prepared import MANIFEST, PreparedCorpus, open_prepared
from dragoman.corpus.settings import CorpusSettings, CorpusSpec
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.files.encodings import unreadable
from dragoman.files.tables import Languages
from dragoman.model_store.folder import ModelFolder

CACHE_VERSION = 1
MOST_CORPORA = 10_000


class ChangedCorpusError(DragomanError):
    """The files or settings no longer give the corpus that the caller expects."""


def prepare(
    corpora: Sequence[CorpusSpec],
    valid: CorpusSpec | None,
    settings: CorpusSettings,
    folder: Path,
    seed: int = 1,
    *,
    languages: Languages = (None, None),
    vocabulary: ModelFolder | None = None,
    expected: str | None = None,
    announce: Callable[[str], None] = lambda stage: None,
) -> PreparedCorpus:
    """Check, clean and tokenise into `folder`. Of several processes, one works and the others reuse it.

    `vocabulary` is a model whose vocabulary is used in place of a new one. If the result's fingerprint is
    not `expected`, the folder stays as it was and ChangedCorpusError is raised.
    """
    if not 1 <= len(corpora) <= MOST_CORPORA:
        raise DragomanError(f"Give from 1 to {MOST_CORPORA} corpora to train on, not {len(corpora)}.")
    request = Request(tuple(corpora), valid, settings, seed, languages, vocabulary)
    key = _key(request)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            manifest = _reusable(folder, key) or _rebuild(request, folder, key, expected, announce)
            _check(manifest, expected)
            return open_prepared(folder, manifest)
    except OSError as error:
        raise DragomanError(
            f"Cannot write the prepared corpus to {folder}: {error.strerror or error}. "
            "Check that it is writable and has free space, about twice the size of the text."
        ) from error


def _key(request: Request) -> str | None:
    """A digest of every input, or None if one is a pipe, which can be read only once."""
    digests = []
    for path in (path for spec in request.specs for path in spec.paths):
        try:
            digests.append(None if path.is_fifo() or path.is_char_device() else file_digest(path))
        except OSError as error:
            raise unreadable(path, error) from error
    if None in digests:
        return None
    digests += [hashlib.sha256(content).hexdigest() for content in request.given_vocabulary().values()]
    asked = dataclasses.asdict(dataclasses.replace(request, model=None))
    return hashlib.sha256(json.dumps([CACHE_VERSION, asked, digests], default=str).encode()).hexdigest()


def _reusable(folder: Path, key: str | None) -> dict | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        whole = all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items())
        return manifest if whole and key and manifest["key"] == key else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _rebuild(
    request: Request, folder: Path, key: str | None, expected: str | None, announce: Callable[[str], None]
) -> dict:
    scratch = folder / f"building{atomic.PARTIAL_SUFFIX}"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        manifest = build(request, scratch, announce)
        _check(manifest, expected)
        manifest |= {"key": key, "sizes": {path.name: path.stat().st_size for path in scratch.iterdir()}}
        # The manifest vouches for the other files, so it is absent while they change.
        (folder / MANIFEST).unlink(missing_ok=True)
        for name in manifest["sizes"]:
            with (scratch / name).open("rb") as file:
                os.fsync(file.fileno())
            (scratch / name).replace(folder / name)
        atomic.write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
        return manifest
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check(manifest: dict, expected: str | None) -> None:
    if expected not in (None, manifest["fingerprint"]):
        raise ChangedCorpusError(
            "The data, or a setting that shapes it, has changed since this run began. "
            "Restore it to resume, or train into another folder (--out)."
        )
