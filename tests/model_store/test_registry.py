"""Choosing and fetching, against the registry's copy as a folder and on a server that the test starts."""

import gzip
import http.server
import json
import subprocess
import sys
import threading

import pytest
from support import checkpoints
from support.resources import data_file, registry_copy

from dragoman import DragomanError, DragomanWarning, list_models, remove_model
from dragoman.cli.main import main
from dragoman.model_store import download, registry
from dragoman.model_store.choosing import choose_models, default_routes
from dragoman.model_store.imports import place_of
from dragoman.model_store.locate import locate
from dragoman.model_store.sources import T5_SMALL, FetchError
from dragoman.model_store.transformers import hub
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.server import pairs


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, is_index = self.server, self.path == "/db/models.json"
        server.requests.append(self.path)
        body = (
            json.dumps(server.index).encode() if is_index else (registry_copy() / self.path[1:]).read_bytes()
        )
        fault = server.index_fault if is_index else server.file_fault
        if fault == "stall":
            server.released.wait()
            return
        body = {"unpacked": gzip.decompress, "page": lambda _: b"<html>"}.get(fault, bytes)(body)
        self.send_response(404 if fault == "404" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: {"cut": len(body) // 2, "404": 0}.get(fault)])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def on_hub(monkeypatch, cache):
    """The folders that stand for the hub's models, by name."""
    folders = {}

    def checkpoint(name, revision=None):
        if name not in folders:
            raise FetchError(f"Unknown model '{name}'.", "the hub refused it")
        return Checkpoint.in_folder(folders[name])

    monkeypatch.setattr(hub, "hub_checkpoint", checkpoint)
    return folders


@pytest.fixture
def server(monkeypatch):
    index = json.loads((registry_copy() / "db/models.json").read_text())
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    server.index, server.entry = index, index["models"]["en-pt"][0]
    server.requests, server.released = [], threading.Event()
    server.index_fault = server.file_fault = None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("DRAGOMAN_REGISTRY", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "*")
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


def chosen(source, target):
    return [folder.config.imported_from for folder, _ in choose_models(source, target)]


@pytest.mark.parametrize("form", ["gzipped", "unpacked"])
def test_a_first_use_fetches_and_the_next_asks_nothing(server, form, caplog):
    caplog.set_level("INFO", "dragoman")
    server.file_fault = form
    assert chosen("en", "pt-BR") == ["firefox:en-pt"]
    assert caplog.messages == ["Fetching firefox:en-pt (17 MB, licence MPL-2.0)."]
    server.requests.clear()
    assert chosen(None, "por") == ["firefox:en-pt"]
    assert not server.requests


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", "broke off"), ("404", "HTTP 404"), ("stall", "seconds"), ("page", "checksum")],
)
def test_a_failed_download_is_explained_and_leaves_nothing(server, cache, monkeypatch, fault, cause):
    monkeypatch.setattr(download, "PATIENCE", 1.0 if fault == "stall" else 30.0)
    server.file_fault = fault
    with pytest.raises(DragomanError, match=cause):
        locate("firefox:en-pt")
    assert not [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize("fault", ["404", "stall", "page", "cut", "shape", "checksum"])
def test_the_next_source_is_used_with_a_warning(server, on_hub, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(download, "PATIENCE", 1.0)
    on_hub["Helsinki-NLP/opus-mt-fi-sv"] = checkpoints.marian(tmp_path / "opus")
    server.entry["files"]["model"]["uncompressedHash"] = "0" * 64
    server.index_fault, server.index["models"] = fault, [] if fault == "shape" else {"fi-sv": [server.entry]}
    with pytest.warns(DragomanWarning, match="Firefox's model.* Using Helsinki-NLP/opus-mt-fi-sv instead"):
        assert chosen("fi", "sv") == ["Helsinki-NLP/opus-mt-fi-sv"]


def test_two_processes_download_once(server):
    command = [sys.executable, "-m", "dragoman", "models", "get", "en-pt"]
    racing = [subprocess.Popen(command) for _ in range(2)]
    assert [each.wait(300) for each in racing] == [0, 0]
    assert sum("intgemm" in path for path in server.requests) == 1


@pytest.mark.parametrize(
    "path", ["../x", "a/../../x", "/x", "//x", "file:///x", "a\\..\\x", "%2e%2e/x", "", 7]
)
def test_an_entry_whose_path_leads_elsewhere_is_left_out(server, path):
    server.entry["files"]["vocab"]["path"] = path
    server.index["models"]["../en-de"] = server.index["models"]["pt-en"]
    assert list(registry.read_index()) == ["firefox:pt-en"]


def test_a_base_address_cannot_lead_to_local_files(server):
    server.index["baseUrl"] = registry_copy().as_uri()
    files = registry.read_index()["firefox:en-pt"].files.values()
    assert all(file.startswith(f"http://127.0.0.1:{server.server_port}/models/") for file in files)


def test_a_file_cannot_unpack_past_the_limit(tmp_path):
    (tmp_path / "bomb").write_bytes(gzip.compress(bytes(1 << 20)))
    with (tmp_path / "out").open("wb") as out, pytest.raises(DragomanError, match="more than 100,000"):
        download.download(tmp_path / "bomb", out, 100_000)


def test_released_models_come_before_nightly_ones(server):
    statuses = [None, "Nightly", "Release Desktop", "Release Android"]
    server.index["models"]["en-pt"] = [server.entry | {"releaseStatus": each} for each in statuses]
    assert registry.read_index()["firefox:en-pt"].status == "Release Desktop"


def test_halves_come_from_different_sources_and_the_last_resort_gives_way(server, on_hub, tmp_path):
    on_hub[T5_SMALL] = checkpoints.t5(tmp_path / "t5")
    with pytest.warns(DragomanWarning, match="OPUS-MT's model for English to German"):
        assert chosen("pt", "de") == ["firefox:pt-en", T5_SMALL]
    assert chosen("pt", "de") == ["firefox:pt-en", T5_SMALL]
    assert default_routes()["pt", "de"] == choose_models("pt", "de")
    server.index["models"]["en-de"] = [server.entry]
    assert chosen("pt", "de") == ["firefox:pt-en", "firefox:en-de"]


@pytest.mark.parametrize("better", ["firefox:en-fi", None])
def test_a_stand_in_is_used_until_the_registry_answers(server, on_hub, tmp_path, better):
    opus = "Helsinki-NLP/opus-mt-en-fi"
    on_hub[opus], server.index_fault = checkpoints.marian(tmp_path / "opus"), "404"
    with pytest.warns(DragomanWarning, match="out of reach"):
        assert chosen("en", "fi") == [opus]
    assert chosen("en", "fi") == [opus]
    server.index_fault, server.index["models"]["en-fi"] = None, [server.entry] if better else []
    assert chosen("en", "fi") == [better or opus]
    server.requests.clear()
    assert chosen("en", "fi") == [better or opus] and not server.requests


def test_a_server_replaces_its_stand_in_too(server, on_hub, tmp_path):
    on_hub[T5_SMALL] = checkpoints.t5(tmp_path / "t5")
    locate(T5_SMALL)
    server.index["models"]["en-de"] = [server.entry]
    [[(folder, _)]] = pairs._defaults(["en"], ["de"]).values()
    assert folder.config.imported_from == "firefox:en-de"


def test_a_registry_that_stalls_does_not_hold_up_every_start(server, on_hub, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "PATIENCE", 1.2)
    on_hub[T5_SMALL], server.index_fault = checkpoints.t5(tmp_path / "t5"), "stall"
    locate(T5_SMALL)
    assert chosen("en", "de") == chosen("en", "de") == [T5_SMALL]
    assert len(server.requests) == 1


def test_mozillas_index_gives_the_released_model_for_serbo_croatian(server):
    real = json.loads(data_file("firefox-real/db/models.json").read_text())["models"]
    server.index["models"] = {
        pair: [each | {"files": server.entry["files"]} for each in listed] for pair, listed in real.items()
    }
    assert len(registry.read_index()) == 103
    locate("firefox:hr-en")
    for source in ("hr", "bs", "sr", "sr-Latn", "sr-Cyrl"):
        [(folder, direction)] = choose_models(source, "en")
        assert (folder, direction.source[:2]) == (locate("firefox:hbs-en"), source[:2])
    assert default_routes()["hr", "en"] == choose_models("hr", "en")


def test_serbian_in_latin_letters_gets_its_tag(on_hub, tmp_path):
    tags = (">>srp_Cyrl<<", ">>srp_Latn<<", ">>hrv<<")
    on_hub["Helsinki-NLP/opus-mt-en-sla"] = checkpoints.marian(tmp_path / "opus", tags)
    assert [choose_models("en", each)[0][1].prompt for each in ("sr", "sr-Latn", "hr")] == [*tags]


def test_the_dravidian_model_is_no_default_even_on_disk(on_hub, tmp_path):
    on_hub["Helsinki-NLP/opus-mt-en-dra"] = checkpoints.marian(tmp_path / "opus", (">>kan<<", ">>tam<<"))
    locate("Helsinki-NLP/opus-mt-en-dra")
    with pytest.raises(DragomanError, match="English to Kannada"):
        choose_models("en", "kn")


@pytest.mark.parametrize(("target", "words"), [("tlh", "English to Klingon"), ("pl", "English to Polish")])
def test_a_failure_speaks_of_the_pair(target, words):
    with pytest.raises(DragomanError, match=f"{words}.* On disk: nothing") as error:
        choose_models("en", target)
    assert "opus-mt" not in str(error.value)


@pytest.mark.parametrize("pair", [(None, "en"), ("de", "ger"), (None, "../x"), (None, "klingon"), (None, "")])
def test_what_is_no_pair_is_refused(pair):
    with pytest.raises(DragomanError, match=r"both|language"):
        choose_models(*pair)


def test_an_import_is_found_offline_unless_its_importer_was_faulty(on_hub, tmp_path):
    name = "Helsinki-NLP/opus-mt-fi-sv"
    on_hub[name] = source = checkpoints.marian(tmp_path / "opus")
    mark = locate(name).path / "importer-2"  # As users' caches have it.
    on_hub.clear()
    assert chosen("fi", "sv") == [name]

    mark.unlink()
    with pytest.raises(DragomanError, match="could not be fetched"):
        choose_models("fi", "sv")
    with pytest.warns(DragomanWarning, match="wrong output layer"):
        assert default_routes() == {}
    on_hub[name] = source
    assert chosen("fi", "sv") == [name] and mark.exists()


def test_a_terminal_shows_how_much_has_arrived(server, monkeypatch, capsys):
    monkeypatch.setattr("dragoman.progress._SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    locate("firefox:en-pt")
    size = (registry_copy() / server.entry["files"]["model"]["path"]).stat().st_size / 1e6
    assert f"{size:.1f}/{size:.1f} MB" in capsys.readouterr().err


def test_other_imports_need_no_mark_of_their_importer(server):
    (locate("firefox:en-pt").path / "importer-2").unlink()
    server.requests.clear()
    assert chosen("en", "pt") == ["firefox:en-pt"] and not server.requests


def test_the_command_gets_lists_and_removes(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(registry_copy()))
    assert main(["models", "--available"]) == main(["models", "get", "pt-en"]) == 0
    assert {"en-pt", "en-ja", "en-ro"} <= set(capsys.readouterr().out.split())
    main(["models", "--json"])
    (listed,) = json.loads(capsys.readouterr().out)
    assert listed.pop("bytes") > 17e6
    name = "firefox:pt-en"
    assert listed == {"name": name, "pairs": ["pt-en"], "licence": "MPL-2.0", "path": str(place_of(name))}
    with pytest.raises(DragomanError, match=f"It has: {name}"):
        remove_model(str(tmp_path))
    assert main(["models", "remove", name]) == 0
    assert list_models() == []


@pytest.mark.parametrize(
    ("source", "target", "model"),
    [
        ("de", None, "opus-mt-de-en"),
        (None, "es_MX", "opus-mt-en-es"),
        ("fin", "sv", "opus-mt-fi-sv"),
        ("en", "pt-BR", "opus-mt-tc-big-en-pt"),
        ("pt", "en", "opus-mt-ROMANCE-en"),
        ("en", "zt", "opus-mt-en-zh"),
        ("nb", "de", "opus-mt-no-de"),
    ],
)
def test_opus_models_are_asked_for_by_names_that_exist(monkeypatch, source, target, model):
    asked = []

    def refuse(name):
        asked.append(name)
        raise FetchError("Refused.")

    monkeypatch.setattr(hub, "hub_checkpoint", refuse)
    with pytest.raises(DragomanError, match="within reach"):
        choose_models(source, target)
    assert asked[0] == f"Helsinki-NLP/{model}"
