import json

import pytest
from support.models import SMALL, random_model, variant

from dragoman.cli.main import main
from dragoman.decoding.native.backend import NativeBackend


def test_info_describes_and_packs(tmp_path, capsys):
    random_model(tmp_path)
    assert main(["info", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["format_version"], found["parameters"]) == (2, SMALL.parameters)
    assert (found["architecture"]["d_model"], found["languages"][0]["target"]) == (32, "de")
    assert any((tmp_path / "packed").glob("model.*.int8"))
    assert main(["info", str(tmp_path)]) == 0
    assert "en to de" in capsys.readouterr().out


@pytest.mark.parametrize("command", [["info"], ["translate", "Hello.", "--model"]])
def test_truncated_weights_are_named_even_when_a_packed_copy_exists(tmp_path, capsys, command):
    NativeBackend(random_model(tmp_path))
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    assert main([*command, str(tmp_path)]) == 1
    assert f"{weights} is truncated" in capsys.readouterr().err


@pytest.fixture
def score(tmp_path, capsys):
    def run(source, target):
        (tmp_path / "a.en").write_text(source)
        (tmp_path / "a.de").write_text(target)
        status = main(
            ["score", str(tmp_path / "a.en"), str(tmp_path / "a.de"), "--model", str(run.folder.path)]
        )
        return status, *capsys.readouterr()

    run.folder = random_model(tmp_path / "model", variant("bart"))
    return run


def test_score_prints_one_log_probability_for_each_pair(score):
    status, out, _ = score("the hen\n\nold\n", "die henne\nleer\n\n")
    encode, backend = score.folder.vocabulary.encode, NativeBackend(score.folder)
    pairs = [("the hen", "die henne"), ("", "leer"), ("old", "")]
    expected = [sum(backend.force([*encode(a), 0], [*encode(b), 0]).log_probs) for a, b in pairs]
    assert status == 0
    assert [float(line) for line in out.split()] == pytest.approx(expected, abs=1e-4)


def test_score_refuses_unequal_files_before_printing(score):
    status, out, error = score("a\nb\n", "a\n")
    assert (status, out) == (1, "")
    assert "a.en" in error and "a.de" in error


def test_score_names_a_line_that_is_too_long(score):
    status, _, error = score("a\n" + "b " * 200 + "\n", "a\nb\n")
    assert status == 1
    assert "line 2" in error and "limit of 96" in error
