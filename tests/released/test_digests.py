"""Users write digests into their projects, so a model's never changes, and nor does that of its import."""

import shutil

import pytest
from support.released import FROZEN, PINS, thawed

import dragoman
from dragoman.model_store import checksums

DIGESTS = {
    "bergamot": "41a32db2ea91756532255c7d9ba61f0ef83392b67ae9b97658349d16ea66c9a4",
    "multilingual": "782cd839e587cab01ebde02c7e8d7f5eb2ddb7773d403549f7a658df204bf780",
    "run-1": "d074a39c27515724ef214ccc09f71b9832dce518ba85ec7b501d19d7e63ce751",
    "toy": "81d80be6241169bf10db3d304fb8674054448b72e5f4605d2bc051d74dde9a3b",
}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_model_keeps_its_digest(tmp_path, name):
    assert dragoman.info(thawed(name, tmp_path)).digest == DIGESTS[name]


def test_a_new_import_has_the_digest_of_an_earlier_release_s(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE", str(tmp_path))
    monkeypatch.setenv("DRAGOMAN_REGISTRY", str(FROZEN / "registry"))
    assert dragoman.info("firefox:en-de").digest == DIGESTS["bergamot"]


def test_a_note_of_format_1_is_read(tmp_path, monkeypatch):
    folder = thawed("toy", tmp_path)
    (folder / "packed").mkdir()
    shutil.copy(PINS / "checksum-1.json", folder / "packed/model.safetensors.checksum")
    expected = checksums.file_digest(folder / "model.safetensors")
    monkeypatch.setattr(checksums, "_SMALL", 0)
    monkeypatch.delattr(checksums, "file_digest")
    assert checksums.checksum(folder / "model.safetensors") == expected


def test_a_bulk_job_of_format_2_resumes(tmp_path):
    out = shutil.copytree(PINS / "bulk-2", tmp_path / "out")
    done = dragoman.bulk(dragoman.Translator(thawed("toy", tmp_path)), FROZEN / "bulk/shards", out)
    assert [each.skipped for each in done.shards] == [True, False, False]
