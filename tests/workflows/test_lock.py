"""The lock file's two formats, which users commit. Their text here must never change."""

import hashlib
import json
from pathlib import Path

import pytest
from support.syncing import edit, get, put, run

FORMAT_1 = """{
 "format": 1,
 "targets": {
  "de": {
   "de/a.md": {
    "source": "en/a.md",
    "source_hash": "174f24cf5505",
    "target_hash": "da7240e115b8",
    "edited": true,
    "passages": [
     "35b41651c0cc:7e8cd2056da7:26a68e20bc46:model:heading:2b2849af16a0:3237711d256d:3237711d256d",
     "70277bfc409b:70277bfc409b:f0a07b89af65:person:::75a11da44c80:75a11da44c80",
     "1eb32d1ee445:1eb32d1ee445:d226c3d2e547:model:::75a11da44c80:75a11da44c80",
     "6e340b9cffb3:6e340b9cffb3:6e340b9cffb3:model:::01ba4719c80b:01ba4719c80b"
    ]
   },
   "de/b.json": {
    "source": "en/b.json",
    "source_hash": "fe58ba93b619",
    "target_hash": "698ae8d697d4",
    "edited": true,
    "passages": [
     "8a798890fe93:85a39ab345d6:cde9e58a9a4e:person",
     "9390298f3fb0:1ea442a134b2:23794d91c53a:model"
    ],
    "earlier": [
     {
      "place": "old",
      "wording": "Früher",
      "key": ""
     }
    ]
   },
   "de/c.png": {
    "source": "en/c.png",
    "source_hash": "6e340b9cffb3",
    "target_hash": "6e340b9cffb3"
   }
  }
 }
}
"""

FORMAT_2 = Path(__file__).parents[1] / "released" / "lock-2.json"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("en/a.md", "## Title\n\nOne.\n\nTwo.\n")
    put("en/b.json", '{"yes": "Yes", "no": "No"}')
    put("en/c.png", b"\0")


def test_format_1_is_read():
    put("dragoman.lock", FORMAT_1)
    put("de/a.md", '## TITLE<a id="title"></a>\n\nEins.\n\nTWO.\n')
    put("de/b.json", '{"yes": "Ja", "no": "NO"}')
    put("de/c.png", b"\0")
    assert run("en", "{lang}", "de", check=True).ok
    edit("en/a.md", "Two", "Three")
    edit("en/b.json", "Yes", "Sure")
    put("en/c.png", b"\0\0")
    result = run("en", "{lang}", "de", report="r.json")
    assert (result.translated, result.copied) == (2, ["de/c.png"])
    assert get("de/a.md").endswith("Eins.\n\nTHREE.\n")
    assert {row["earlier"] for row in json.loads(get("r.json"))["passages"]} == {"Ja", "Früher", None}


def old_project():
    put("dragoman.lock", FORMAT_1)
    put("de/a.md", '## TITLE<a id="title"></a>\n\nEins.\n\nTWO.\n')
    put("de/b.json", '{"yes": "Ja", "no": "NO"}')
    put("de/c.png", b"\0")


def test_format_1_becomes_format_2_with_peoples_texts():
    old_project()
    assert len(run("en", "{lang}", "de", model=None).unchanged) == 3
    assert get("dragoman.lock") == FORMAT_2.read_text()
    key, source, target = (hashlib.sha256(text).hexdigest()[:12] for text in (b"yes", b"Yes", b"Ja"))
    digests, texts = {"key": key, "source": source, "target": target}, {"source_text": "Yes", "text": "Ja"}
    row = ["de", "de/b.json", "passage", digests | {"origin": "person", "place": "yes"} | texts]
    assert row in json.loads(get("dragoman.lock"))["records"]


def test_format_2_knows_what_was_removed_and_reworded():
    """It is from after "Keep the file" became "Delete the file", and "no" was removed."""
    put("dragoman.lock", FORMAT_2.with_name("lock-2-merges.json").read_text())
    put("en/b.json", '{"yes": "Delete the file"}')
    put("de/b.json", '{"yes": "KEEP THE COPY", "no": "NO"}')
    assert run("en/b.json", "{lang}/b.json", "de", model=None).ok
    assert get("de/b.json") == '{"yes": "KEEP THE COPY"}' and "both_changed" in get("dragoman.lock")


@pytest.mark.parametrize("lock", ["format 1", "format 2", "a conflict of the two", "CRLF"])
def test_a_renaming_and_a_revert_keep_what_either_format_knows(lock):
    old_project()
    new = FORMAT_2.read_text()
    conflict = f"<<<<<<< HEAD\n{FORMAT_1}||||||| base\nnothing\n=======\n{new}>>>>>>> other\n"
    put(
        "dragoman.lock",
        {"format 1": FORMAT_1, "format 2": new, "CRLF": new.replace("\n", "\r\n")}.get(lock, conflict),
    )
    edit("en/b.json", '"yes"', '"agree"')
    edit("en/a.md", "One", "Single")
    assert run("en", "{lang}", "de").translated == 1
    edit("en/a.md", "Single", "One")
    assert run("en", "{lang}", "de", model=None).ok
    assert (get("de/b.json"), get("de/a.md")[-12:]) == ('{"agree": "Ja", "no": "NO"}', "Eins.\n\nTWO.\n")
    assert "Früher" in get("dragoman.lock")


def test_a_torn_line_of_the_log_stops_no_run():
    put(".dragoman.lock.journal", '["de", "de/b.json", {"sour["de", "de/a.md", null, "de/.a.md.0.partial"]\n')
    assert run("en", "{lang}", "de").ok
    assert not Path(".dragoman.lock.journal").exists()
