"""Mozilla's registry of Firefox's models. Its index is untrusted: it chooses files under the registry's
own address, and never a name on this disk."""

import io
import json
import os
import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from dragoman.model_store import download
from dragoman.model_store.download import DownloadError
from dragoman.model_store.marian.importing import import_marian
from dragoman.model_store.sources import FetchError, Offer, announce, firefox_offer, licence_of
from dragoman.progress import progress_bar

MOZILLA = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
_INDEX = "db/models.json"
_LARGEST_INDEX = 16 << 20
_LARGEST_MODEL = 512 << 20
_LARGEST_OTHER_FILE = 64 << 20
_STATUSES = ("Release", "Release Desktop", "Release Android", "Nightly")  # The best first.
_FILE_NAMES = {
    "model": "model.bin",
    "vocab": "vocab.spm",
    "srcVocab": "srcvocab.spm",
    "trgVocab": "trgvocab.spm",
    "lexicalShortlist": "lex.s2t.bin",
}
_PATH = re.compile(r"(?:\w[\w.+=@ -]{0,200}/){0,12}\w[\w.+=@ -]{0,200}")


@dataclass(frozen=True)
class RegistryEntry:
    """One model of the index."""

    offer: Offer
    status: str | None
    size: int | None
    """Of the weights, unpacked."""
    checksum: str
    files: dict[str, str | Path]
    """The name that each file gets here, and where it comes from."""

    @property
    def rank(self) -> int:
        return _STATUSES.index(self.status) if self.status in _STATUSES else len(_STATUSES)


def registry_root() -> str | Path | None:
    """An address, a folder, or None where the registry is switched off."""
    setting = os.environ.get("DRAGOMAN_REGISTRY", "").strip() or MOZILLA
    if setting.lower() == "none":
        return None
    is_address = setting.lower().startswith(("http://", "https://"))
    return setting.rstrip("/") + "/" if is_address else Path(setting).expanduser()


def read_index() -> dict[str, RegistryEntry]:
    """The best entry for each name. Entries that cannot be understood are left out."""
    root = registry_root()
    if root is None:
        return {}
    try:
        entries = _entries(json.loads(_fetch_index(root)), root)
    except DownloadError as error:
        raise _unusable(root, f"cannot be reached ({error})") from error
    except (ValueError, RecursionError):
        entries = []
    if not entries:
        raise _unusable(root, "has an index that this release cannot read")
    best: dict[str, RegistryEntry] = {}
    for entry in sorted(entries, key=lambda entry: entry.rank):
        best.setdefault(entry.offer.name, entry)
    return best


def fetch_entry(entry: RegistryEntry, out: Path) -> None:
    """Download a model into a new folder beside `out`, check it, and import it into `out`."""
    name, source, target = entry.offer
    remark = "" if entry.rank < _STATUSES.index("Nightly") else "not yet released in Firefox"
    announce(name, entry.size, remark)
    folder = out.with_name("download")
    folder.mkdir()
    for file_name, origin in entry.files.items():
        is_model = file_name == _FILE_NAMES["model"]
        limit = _LARGEST_MODEL if is_model else _LARGEST_OTHER_FILE
        try:
            with (folder / file_name).open("wb") as file, progress_bar(file_name, in_bytes=True) as show:
                checksum = download.download(origin, file, limit, show)
            if is_model and checksum != entry.checksum:
                raise DownloadError("its checksum is not the one in the index")
        except DownloadError as error:
            reason = f"{origin}: {error}"
            raise FetchError(
                f"Cannot fetch {name}: {reason}. Nothing was kept; try again.", reason
            ) from error
    import_marian(folder, name, out, source, target, licence_of(name))


def _unusable(root: str | Path, fault: str) -> FetchError:
    reason = f"the registry at {root} {fault}"
    remedy = "Check the network, or set DRAGOMAN_REGISTRY to a copy of the registry."
    return FetchError(f"Firefox's models cannot be fetched: {reason}. {remedy}", reason)


def _fetch_index(root: str | Path) -> bytes:
    """On a thread, since a socket's timeout bounds neither a name lookup nor an answer that trickles."""
    content: Future[bytes] = Future()

    def fetch() -> None:
        try:
            download.download(_under(root, _INDEX), received := io.BytesIO(), _LARGEST_INDEX)
            content.set_result(received.getvalue())
        except Exception as error:
            content.set_exception(error)

    threading.Thread(target=fetch, name="dragoman-index", daemon=True).start()
    try:
        return content.result(download.PATIENCE)
    except TimeoutError:
        raise DownloadError(f"no index within {download.PATIENCE:.0f} seconds") from None


def _entries(index: Any, root: str | Path) -> list[RegistryEntry]:
    if not (isinstance(index, dict) and isinstance(index.get("models"), dict)):
        return []
    base = _base(root, index.get("baseUrl"))
    found = (
        _entry(offer, values, base)
        for pair, listed in index["models"].items()
        if isinstance(listed, list) and (offer := firefox_offer(pair))
        for values in listed
    )
    return [entry for entry in found if entry]


def _entry(offer: Offer, values: Any, base: str | Path) -> RegistryEntry | None:
    try:
        listed = values["files"]
        vocabularies = ["srcVocab", "trgVocab"] if listed.get("srcVocab") else ["vocab"]
        shortlist = ["lexicalShortlist"] if listed.get("lexicalShortlist") else []
        keys = ("model", *vocabularies, *shortlist)
        files = {_FILE_NAMES[key]: _under(base, listed[key]["path"]) for key in keys}
        checksum = bytes.fromhex(listed["model"]["uncompressedHash"]).hex()
    except (KeyError, TypeError, AttributeError, ValueError):
        return None
    size, status = listed["model"].get("uncompressedSize"), values.get("releaseStatus")
    size = size if isinstance(size, int) and 0 < size <= _LARGEST_MODEL else None
    return RegistryEntry(offer, status if status in _STATUSES else None, size, checksum, files)


def _base(root: str | Path, stated: object) -> str | Path:
    """The index's `baseUrl` counts only on the same server. So a mirror serves its own files."""
    if isinstance(root, Path) or not isinstance(stated, str) or not stated.isprintable():
        return root
    base = urljoin(root, stated).rstrip("/") + "/"
    return base if urlsplit(base)[:2] == urlsplit(root)[:2] else root


def _under(base: str | Path, path: str) -> str | Path:
    if not _PATH.fullmatch(path):
        raise ValueError(f"{path!r} is not a plain relative path")
    return base / path if isinstance(base, Path) else base + quote(path)
