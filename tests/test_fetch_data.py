"""`make data`, against a server on loopback."""

import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest
from fetch_data import STEPS, read_manifest
from support.resources import data_file

from dragoman import Translator

TESTS = Path(__file__).parent
ENTRIES = read_manifest()


class Files(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path.endswith("/cut"):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 100\r\n\r\nonly this")
        elif self.path.endswith("/moved"):  # As GitHub answers for every file.
            self.send_response(302)
            self.send_header("Location", self.path.replace("moved", "good"))
            self.end_headers()
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


class Mirror(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(Files, directory=folder / "served"))
        self.folder, self.data, self.requests = folder, folder / "data", []

    def put(self, url, content):
        path = self.folder / "served" / url.removeprefix("https://")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def fetch(self, *arguments, script=TESTS / "fetch_data.py", named=True):
        """With no installed package in reach, as in a fresh clone."""
        self.requests.clear()
        command = [sys.executable, "-S", script, "--mirror", f"http://127.0.0.1:{self.server_port}"]
        environment = os.environ | {"no_proxy": "*", "DRAGOMAN_TEST_DATA": str(self.data) if named else ""}
        return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True)

    def manifest(self, files):
        """The options that name a manifest in which each of these files should hold `right`."""
        lines = ['[[source]]\ncredit = "us"\nlicence = "CC0"\naddress = "https://makers.invalid/"']
        lines += [f'sha256 = "{hashlib.sha256(b"right").hexdigest()}"', "[source.files]"]
        lines += [f'"{name}" = {{ {keys} }}' for name, keys in files.items()]
        (self.folder / "data.toml").write_text("\n".join(lines))
        return "--manifest", self.folder / "data.toml"

    def kept(self):
        files = (path for path in self.data.rglob("*") if path.is_file())
        return {path.relative_to(self.data).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def mirror(tmp_path):
    with Mirror(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.put("makers.invalid/good", b"right")
        yield server
        server.shutdown()


def archive_of(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return packed.getvalue()


def unpacked(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def as_published(entry):
    """Each part of our copy, in the form that its makers give it."""
    content = unpacked(data_file(entry.name))
    lines = content.split(b"\n")[:-1]
    if "gunzip" in entry.steps:
        return [gzip.compress(content, compresslevel=1)]
    if "segments" in entry.steps:
        segments = b"".join(b'<seg id="%d">%s</seg>\n' % each for each in enumerate(lines, 1))
        return [b'<srcset srclang="any">\n<doc docid="1">\n<p>\n%s</p>\n</doc>\n</srcset>\n' % segments]
    if "tight brackets" in entry.steps:
        return re.split(rb"(?m)^(?=\( \(TITLE )", b"".join(line[:-1] + b" )\n" for line in lines))[1:]
    if "model record" in entry.steps:
        records = {record.pop("folder"): record for record in map(json.loads, lines)}
        return [json.dumps(records[f"models/{part}"], indent=2).encode() for part in entry.parts]
    return [content]


@pytest.mark.slow
def test_the_manifest_gives_the_files_that_the_tests_pass_on(mirror, monkeypatch):
    published = [entry for entry in ENTRIES if entry.address]
    archives = {}
    for entry in published:
        for part, content in zip(entry.parts, as_published(entry), strict=True):
            if entry.member:
                archives.setdefault(entry.url(part), {})[entry.member] = content
            else:
                mirror.put(entry.url(part), content)
    for url, members in archives.items():
        mirror.put(url, archive_of(members))

    run = mirror.fetch()
    assert run.returncode == 0, run.stderr
    assert len(mirror.requests) == len(set(mirror.requests))
    assert set(mirror.kept()) == {entry.name for entry in ENTRIES if not entry.unavailable}
    for entry in published:
        assert unpacked(mirror.data / entry.name) == unpacked(data_file(entry.name)), entry.name
    assert mirror.fetch().returncode == 0
    assert not mirror.requests

    monkeypatch.setenv("DRAGOMAN_CACHE", str(mirror.folder / "cache"))
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(mirror.data / "bergamot"))
    assert Translator("firefox:en-pt").translate("The dog is black.") == "O cão é preto."
    assert Translator("firefox:pt-en").translate("O cão é preto.") == "The dog is black."


def test_every_entry_is_pinned_and_credited():
    assert len({entry.name for entry in ENTRIES}) == len(ENTRIES)
    for entry in ENTRIES:
        assert entry.credit and entry.licence and set(entry.steps) <= set(STEPS), entry.name
        assert [entry.address, entry.text, entry.unavailable].count("") == 2, entry.name
        assert entry.text or re.fullmatch("[0-9a-f]{64}", entry.sha256), entry.name
        if entry.address:
            assert entry.confirmed and entry.address.startswith("https://"), entry.name
        if entry.address.startswith("https://github.com/"):
            assert re.search("/raw/[0-9a-f]{8,40}/", entry.url("")), entry.name


def test_the_manifest_has_what_the_tests_and_benchmarks_name():
    """Of a name that is put together, the part before the first brace."""
    named = set(re.findall(r"\bdata/([\w/.-]+)", (TESTS.parent / "benchmarks/README.md").read_text("utf-8")))
    for path in TESTS.rglob("*.py"):
        named.update(re.findall(r'\bdata_file\(f?"([\w/.-]+)', path.read_text("utf-8")))
    assert len(named) > 10
    unlisted = [name for name in named if not any(entry.name.startswith(name) for entry in ENTRIES)]
    assert not unlisted, "Add these to tests/data.toml, so that `make data` fetches them."


def test_failures_are_listed_and_leave_nothing_while_the_rest_goes_on(mirror):
    mirror.put("makers.invalid/changed", b"wrong")
    mirror.put("makers.invalid/short.gz", gzip.compress(b"right")[:-4])
    mirror.put("makers.invalid/a.tgz", archive_of({"inside": b"right"}))
    failing = {
        "absent": ('path = "absent"', "404"),
        "changed": ('path = "changed"', hashlib.sha256(b"wrong").hexdigest()),
        "cut": ('path = "cut"', "91 more expected"),
        "short": ('path = "short.gz", steps = ["gunzip"]', "cannot be unpacked"),
        "no-archive": ('path = "good", member = "inside"', "cannot be unpacked"),
        "no-member": ('path = "a.tgz", member = "other"', "does not hold other"),
        "half": ('path = "{part}", parts = ["good", "absent"]', "404"),
    }
    sound = {"a/moved": 'path = "moved"', "member": 'path = "a.tgz", member = "inside"'}
    run = mirror.fetch(*mirror.manifest({name: keys for name, (keys, _) in failing.items()} | sound))
    assert run.returncode == 1
    assert mirror.kept() == dict.fromkeys(sound, b"right")
    listed = dict(line.split(": ", 1) for line in run.stderr.strip().splitlines()[1:])
    assert list(listed) == list(failing)
    assert not [name for name, (_, cause) in failing.items() if cause not in listed[name]]


def test_a_second_run_fetches_only_what_is_missing_or_damaged(mirror):
    names = ["kept", "damaged", "damaged.gz", "late"]
    options = mirror.manifest({name: f'path = "{name}"' for name in names})
    for name in names[:-1]:
        mirror.put(f"makers.invalid/{name}", b"right")
    assert mirror.fetch(*options).returncode == 1
    mirror.put("makers.invalid/late", b"right")
    for name in ("damaged", "damaged.gz"):
        (mirror.data / name).write_bytes(b"rig")
    assert mirror.fetch(*options).returncode == 0
    assert mirror.requests == [f"/makers.invalid/{name}" for name in names[1:]]
    assert [unpacked(path) for path in mirror.data.iterdir()] == [b"right"] * 4


def test_a_file_that_cannot_be_had_is_named_and_is_no_failure(mirror):
    run = mirror.fetch(*mirror.manifest({"rare": 'unavailable = "its makers have withdrawn it"'}))
    assert (run.returncode, mirror.requests) == (0, [])
    assert "rare cannot be fetched, and its tests will skip: its makers have withdrawn it." in run.stdout


def test_names_choose_files(mirror):
    options = mirror.manifest({"a/one": 'path = "good"', "b/two": 'path = "good"'})
    assert mirror.fetch("b/", *options).returncode == 0
    assert list(mirror.kept()) == ["b/two"]
    assert "begins with c/" in mirror.fetch("c/", *options).stderr


def test_the_folder_is_the_named_one_or_a_shared_one_or_the_checkouts(mirror, tmp_path):
    (tmp_path / "clone/tests").mkdir(parents=True)
    script = shutil.copy(TESTS / "fetch_data.py", tmp_path / "clone/tests")
    options = mirror.manifest({"file": 'path = "good"'})
    mirror.fetch(*options, script=script, named=False)
    assert list(tmp_path.rglob("file")) == [tmp_path / "clone/data/file"]
    (tmp_path / "shared/data").mkdir(parents=True)
    mirror.fetch(*options, script=script, named=False)
    assert (tmp_path / "shared/data/file").exists()
    mirror.fetch(*options, script=script)
    assert list(mirror.kept()) == ["file"]
