"""Loads py3langid's model. Unpacking it takes longer than most jobs, so its tables are kept in the cache."""

import io
import lzma
import os
import shutil
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

from dragoman.cache_folder import cache_folder
from dragoman.languages.codes import known_language

_FORMAT = 1


def load_identifier() -> LanguageIdentifier:
    """For the languages that Dragoman knows."""
    packed = (MODEL_DIR / MODEL_FILE).read_bytes()
    path = cache_folder() / f"identifier-{_FORMAT}" / f"{zlib.crc32(packed):08x}.npy"
    tables = _mapped(path)
    if tables is None:
        tables = _unpacked(packed)
        with suppress(OSError):  # The next process is only slower.
            _save(tables, path)
    weights = tables["ptc"], tables["pc"], tables["classes"].tolist()
    moves, features, rows = (tables[name].data for name in ("nextmove", "out_feat", "nextmove_row"))
    return LanguageIdentifier(*weights, moves, features, norm_probs=True, tk_row=rows)


def _unpacked(packed: bytes) -> np.ndarray:
    """One record. The library's own loader needs a temporary file, for which there may be no room."""
    with np.load(io.BytesIO(lzma.decompress(packed))) as model:
        arrays = {name: model[name] for name in ("nextmove", "out_feat", "nextmove_row", "pc", "ptc")}
        labels = model["classes"]
    known = _are_known(labels)
    arrays |= {"pc": arrays["pc"][known], "ptc": arrays["ptc"][:, known]}
    arrays |= {"classes": labels[known], "all_classes": labels}
    tables = np.zeros(
        (), np.dtype([(name, each.dtype, each.shape) for name, each in arrays.items()], align=True)
    )
    for name, array in arrays.items():
        tables[name] = array
    return tables


def _are_known(labels: np.ndarray) -> list[bool]:
    return [known_language(label) == label for label in labels.tolist()]


def _mapped(path: Path) -> np.ndarray | None:
    """None if the file is absent or cut short, or was made for other languages."""
    with suppress(OSError, ValueError, EOFError, IndexError):
        tables = np.asarray(np.load(path, mmap_mode="r"))
        labels, classes = tables["all_classes"], tables["classes"].tolist()
        if classes and classes == labels[_are_known(labels)].tolist():
            return tables
    return None


def _save(tables: np.ndarray, path: Path) -> None:
    """Whole or not at all, and in place of what an earlier version or a killed process left."""
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        with scratch.open("wb") as file:
            np.save(file, tables)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
