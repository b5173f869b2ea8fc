"""Fetches the files that data.toml lists, and checks them. `make data` runs it, with any Python from 3.11.

A file that is already there and right is not fetched again, so the same command resumes.
"""

import argparse
import functools
import gzip
import hashlib
import http.client
import io
import json
import os
import re
import sys
import tarfile
import tomllib
import urllib.request
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

MANIFEST = Path(__file__).with_name("data.toml")
PATIENCE = 60
"""The seconds that a server may stay silent."""
_DAMAGED = (OSError, EOFError, ValueError, zlib.error, tarfile.TarError)


def _segments(sgml: bytes, _: str) -> bytes:
    """WMT's markup is not well-formed, so no parser reads it."""
    return b"".join(text.strip() + b"\n" for text in re.findall(rb"<seg [^>]*>(.*)</seg>", sgml))


def _model_record(metadata: bytes, part: str) -> bytes:
    return json.dumps({"folder": f"models/{part}", **json.loads(metadata)}).encode() + b"\n"


# Each takes the content so far, and the name of the part that it belongs to.
STEPS: dict[str, Callable[[bytes, str], bytes]] = {
    "gunzip": lambda content, _: gzip.decompress(content),
    "segments": _segments,
    "single spaces": lambda content, _: re.sub(rb" +", b" ", content),
    "tight brackets": lambda content, _: re.sub(rb" +\)", b")", content),
    "model record": _model_record,
}


class FetchError(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    """One file of the manifest. README.md explains the fields."""

    name: str
    credit: str
    licence: str
    confirmed: str = ""
    address: str = ""
    path: str = ""
    parts: Sequence[str] = ("",)
    member: str = ""
    steps: Sequence[str] = ()
    sha256: str = ""
    text: str = ""
    unavailable: str = ""

    def url(self, part: str) -> str:
        return self.address + self.path.format(part=part)

    @property
    def is_packed(self) -> bool:
        """Compressors differ in their bytes, so such a file's checksum is that of its content."""
        return self.name.endswith(".gz")


def read_manifest(path: Path = MANIFEST) -> list[Entry]:
    entries = []
    for source in tomllib.loads(path.read_text("utf-8"))["source"]:
        files = source.pop("files")
        entries += [Entry(name, **(source | own)) for name, own in files.items()]
    return entries


def data_folder() -> Path:
    """The one that DRAGOMAN_TEST_DATA names, else one that several checkouts share, else this checkout's."""
    if named := os.environ.get("DRAGOMAN_TEST_DATA"):
        return Path(named).expanduser().absolute()
    checkout = Path(__file__).absolute().parents[1]
    shared = checkout.parent / "shared" / "data"
    return shared if shared.is_dir() else checkout / "data"


@functools.lru_cache(maxsize=1)  # Neighbouring entries share an archive.
def download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=PATIENCE) as response:
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        raise FetchError(f"{url}: {error}") from error


def fetch_part(entry: Entry, part: str, mirror: str | None) -> bytes:
    url = entry.url(part)
    if mirror:
        url = f"{mirror.rstrip('/')}/{url.partition('://')[2]}"
    content = download(url)
    try:
        if entry.member:
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                if entry.member not in archive.getnames():
                    raise FetchError(f"{url} does not hold {entry.member}")
                content = archive.extractfile(entry.member).read()
        for step in entry.steps:
            content = STEPS[step](content, part)
    except _DAMAGED as error:
        raise FetchError(f"{url} cannot be unpacked: {' '.join(str(error).split())}") from error
    return content


def fetch(entry: Entry, mirror: str | None) -> bytes:
    if entry.text:
        return entry.text.encode()
    content = b"".join(fetch_part(entry, part, mirror) for part in entry.parts)
    found = hashlib.sha256(content).hexdigest()
    if found != entry.sha256:
        raise FetchError(f"its SHA-256 is {found}, and the manifest says {entry.sha256}")
    return gzip.compress(content, compresslevel=6) if entry.is_packed else content


def is_present(entry: Entry, path: Path) -> bool:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if entry.is_packed else content
    except _DAMAGED:
        return False
    return bool(entry.text) or hashlib.sha256(content).hexdigest() == entry.sha256


def write(path: Path, content: bytes) -> None:
    """By way of another name, so that a test never reads half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def fetch_all(entries: Sequence[Entry], folder: Path, mirror: str | None) -> list[str]:
    """Returns a line for each file that failed."""
    failures = []
    for entry in entries:
        if is_present(entry, folder / entry.name):
            continue
        if entry.unavailable:
            print(f"{entry.name} cannot be fetched, and its tests will skip: {entry.unavailable}.")
            continue
        print(f"{entry.name} ({entry.licence})", flush=True)
        try:
            write(folder / entry.name, fetch(entry, mirror))
        except (FetchError, OSError) as error:
            failures.append(f"{entry.name}: {error}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the files whose names begin so")
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--mirror", metavar="URL", help="ask for URL/HOST/PATH in place of https://HOST/PATH")
    arguments = parser.parse_args()
    entries = read_manifest(arguments.manifest)
    for name in arguments.names:
        if not any(entry.name.startswith(name) for entry in entries):
            parser.error(f"no file in {arguments.manifest} has a name that begins with {name}")
    wanted = [entry for entry in entries if entry.name.startswith(tuple(arguments.names or [""]))]
    folder = data_folder()
    failures = fetch_all(wanted, folder, arguments.mirror)
    if failures:
        print("\nThese were not fetched. Run the command again to try only them.", file=sys.stderr)
        print(*failures, sep="\n", file=sys.stderr)
        return 1
    print(f"The data is in {folder}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
