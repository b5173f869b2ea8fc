"""A digest follows all that decides a translation and nothing else, and `NAME@DIGEST` insists on it."""

import dataclasses
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from support.released import FROZEN, thawed

import dragoman
from dragoman import DragomanError, Translator, paths
from dragoman.cli.main import main
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.model_store import checksums
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.imports import place_of
from dragoman.model_store.locate import locate
from dragoman.model_store.names import named_in, route_names, split_pins

WRONG = "0123456789ab"

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture
def registry(cache, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(FROZEN / "registry"))


@pytest.fixture
def noted(monkeypatch):
    """Small files are treated as large ones are, and a note counts as soon as it is written."""
    monkeypatch.setattr(checksums, "_SMALL", 0)
    monkeypatch.setattr(paths, "_COARSEST_CLOCK", -1)


def change_byte(path, place):
    status, content = path.stat(), bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_any_changed_byte_changes_the_digest_though_the_time_is_put_back(tmp_path, noted):
    folder, chance = ModelFolder.open(thawed("bergamot", tmp_path)), random.Random(0)
    digest = folder.digest()
    for path in folder.files():
        for place in chance.sample(range(path.stat().st_size), 5):
            change_byte(path, place)
            assert folder.digest() != digest
            change_byte(path, place)
            assert folder.digest() == digest


def test_settings_count_and_names_do_not(tmp_path):
    folder = ModelFolder.open(thawed("toy", tmp_path))

    def digest(**changes):
        return ModelFolder(folder.path, dataclasses.replace(folder.config, **changes)).digest()

    assert digest(imported_from="a", tuned_from="b", licence="c") == folder.digest()
    assert digest(search=dataclasses.replace(folder.config.search, beam=3)) != folder.digest()


def test_a_copy_is_checked_without_sha_256_and_an_untouched_file_is_not_read(tmp_path, noted, monkeypatch):
    folder = ModelFolder.open(thawed("toy", tmp_path))
    digest = folder.digest()
    copy = ModelFolder.open(shutil.copytree(folder.path, tmp_path / "copy", copy_function=shutil.copy))
    monkeypatch.delattr(checksums, "file_digest")
    assert copy.digest() == digest
    checksums._checksum_at.cache_clear()
    monkeypatch.delattr("hashlib.file_digest")
    assert copy.digest() == folder.digest() == digest


def test_the_same_files_import_alike_under_any_name(tmp_path, registry):
    for name in ("en-de", "else/en-de"):
        folder = shutil.copytree(FROZEN / "registry/en-de", tmp_path / name)
        (folder / "lex.bin").rename(folder / "lex.s2t.bin")
        assert locate(folder).digest() == locate("firefox:en-de").digest()


def test_a_pin_gives_the_model_or_both_digests(tmp_path, registry, capsys):
    for name in ("firefox:en-de", str(thawed("toy", tmp_path))):
        assert main(["info", name, "--json"]) == 0
        digest = json.loads(capsys.readouterr().out)["digest"]
        expected = Translator(name).translate("The dog sleeps.")
        for pin in (digest, digest[:12], digest[:40].upper(), f"{WRONG}@{digest}"):
            assert Translator(f"{name}@{pin}").translate("The dog sleeps.") == expected
        with pytest.raises(DragomanError, match=f"has the digest {digest}, but {WRONG} was asked for"):
            Translator(f"{name}@{WRONG}")
        for pin in (digest[:11], "main", "", digest + "0"):
            with pytest.raises(DragomanError, match="is not a digest"):
                Translator(f"{name}@{pin}")


@pytest.mark.parametrize(
    "command",
    [
        "translate Hello --model {}",
        "translate Hello --from auto --to de --model {}",
        "bulk a.txt --out out --model {}",
        "sync a.txt {{lang}}.txt --to de --model {}",
        "serve --port 0 --model {}",
        "transcribe a.txt --model {}",
        "train a.txt a.txt --out run --init {}",
        "models get {}",
        "info {}",
    ],
)
def test_every_command_insists(tmp_path, registry, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("The dog sleeps in the garden.\n")
    assert main(command.format(f"firefox:en-de@{WRONG}").split()) == 1
    assert f"but {WRONG} was asked for" in capsys.readouterr().err


def test_a_pin_holds_for_a_model_that_is_loaded_later(tmp_path):
    path = thawed("toy", tmp_path)
    folder = locate(f"{path}@{dragoman.info(path).digest}")
    change_byte(path / "model.safetensors", -4)
    with pytest.raises(DragomanError, match="was asked for"):
        Engine(folder, EngineOptions())


def test_both_models_of_a_route_can_be_pinned(registry):
    first, second = (dragoman.info(f"firefox:{pair}").digest for pair in ("fr-en", "en-de"))
    named = Translator(f"firefox:fr-en@{first},firefox:en-de@{second}")
    assert (named.source, named.target) == ("fr", "de")
    assert named.translate("Le chien.") == Translator(source="fr", target="de").translate("Le chien.")
    assert len(dragoman.get_models(f"fr-de@{first}@{second}")) == 2
    for pins in ((WRONG, second), (first, WRONG)):
        with pytest.raises(DragomanError, match="was asked for"):
            Translator("firefox:fr-en@{},firefox:en-de@{}".format(*pins))
    with pytest.raises(DragomanError, match="was asked for"):
        dragoman.get_models(f"fr-de@{first}")
    with pytest.raises(DragomanError, match="does not translate into en"):
        Translator("firefox:en-de,firefox:fr-en")


def test_a_folder_s_own_name_wins(tmp_path):
    path = thawed("toy", tmp_path).rename(tmp_path / f"a,b@{WRONG}")
    digest = locate(path).digest()
    assert split_pins(f"{path}@{digest}") == (str(path), (digest,))
    assert route_names(f"{path}@{digest}") == [f"{path}@{digest}"]
    assert Translator(f"{path}@{digest}").target == "de"
    assert named_in(tmp_path, f"{path.name}@{digest}") == f"{path}@{digest}"


def test_a_hub_name_keeps_its_revisions(tmp_path, cache):
    commit = "c" * 40
    for name, frozen in (("", "toy"), (f"@{commit}", "bergamot"), ("@v1", "run-1"), (f"@{WRONG}", "run-1")):
        shutil.copytree(thawed(frozen, tmp_path / (name or "main")), place_of(f"us/model{name}"))
        digest = locate(f"us/model{name}").digest()
        assert digest == locate(tmp_path / (name or "main") / frozen).digest()
        for pin in (digest, digest[:12], digest[:40]):
            assert locate(f"us/model{name}@{pin}").digest() == digest
        with pytest.raises(DragomanError, match="was asked for"):
            locate(f"us/model{name}@{'e' * 64}")


def test_pinning_a_project_s_model_redoes_nothing(tmp_path, monkeypatch, capsys):
    digest = dragoman.info(thawed("toy", tmp_path)).digest
    (tmp_path / "en").mkdir()
    (tmp_path / "en/a.txt").write_text("The dog sleeps.\n")
    monkeypatch.chdir(tmp_path / "en")

    def sync(model):
        files = '[[files]]\nsource = "en"\ntarget = "{lang}"\n'
        (tmp_path / "dragoman.toml").write_text(f'to = ["de"]\nmodel = "{model}"\n{files}')
        return main(["sync"]), (tmp_path / "dragoman.lock").read_text(), (tmp_path / "de/a.txt").read_text()

    assert sync("toy") == sync(f"toy@{digest}")
    (tmp_path / "en/a.txt").write_text("The dog sleeps.\n\nThe cat sings.\n")
    assert sync(f"toy@{WRONG}")[0] == 1
    assert "was asked for" in capsys.readouterr().err
    assert sync(f"toy@{digest}")[0] == 0


def test_pinning_a_bulk_job_s_model_redoes_nothing_and_one_changed_weight_stops_it(tmp_path):
    path, shards = thawed("toy", tmp_path), FROZEN / "bulk/shards"
    dragoman.bulk(Translator(path), shards, tmp_path / "out")
    again = dragoman.bulk(Translator(f"{path}@{dragoman.info(path).digest}"), shards, tmp_path / "out")
    assert all(each.skipped for each in again.shards)
    change_byte(path / "model.safetensors", -4)
    with pytest.raises(DragomanError, match=r"other settings \(model\)"):
        dragoman.bulk(Translator(path), shards, tmp_path / "out")
