"""A page in which the release e81e6f8 saw other words than are found now, with the lock file it wrote."""

import json

import pytest
from support.syncing import get, put, run

SOURCE = "Read [the post]({% link a.md %}) today.\n\n[Home](/) | [Help](/h)\n\nSee {ref}`the list <a>` now.\n"
PEOPLES = "Leia [o artigo]({% link a.md %}) hoje.\n\n[Início](/) | [Socorro](/h)\n\n"
RECORD = {
    "source": "en/a.md",
    "source_hash": "e1bcccaedec5",
    "target_hash": "1a8c68a15aaf",
    "edited": True,
    "passages": [
        "2fbbac2c6f04:ff76636c858f:2a6744eac62b:person",
        "ece44722d792:55e0d1c43e68:52192aed7cdd:model:::75a11da44c80:75a11da44c80",
        "f10330510355:18fca908c9b8:e6d2e0b8881e:model:::75a11da44c80:75a11da44c80",
        "6e340b9cffb3:6e340b9cffb3:6e340b9cffb3:model:::01ba4719c80b:01ba4719c80b",
    ],
}


@pytest.mark.parametrize("added", ["", "\nA new line.\n"])
def test_peoples_translations_stay_whether_recorded_or_made_since(tmp_path, monkeypatch, added):
    monkeypatch.chdir(tmp_path)
    put("dragoman.lock", json.dumps({"format": 1, "targets": {"pt": {"pt/a.md": RECORD}}}))
    put("en/a.md", SOURCE + added)
    put("pt/a.md", PEOPLES + "Veja o {ref}`the list <a>` agora.\n")
    run("en", "{lang}", "pt")
    result = get("pt/a.md")
    assert result.startswith(PEOPLES) and result.endswith(added.upper())
    assert not run("en", "{lang}", "pt", check=True).stale
    assert get("pt/a.md") == result
