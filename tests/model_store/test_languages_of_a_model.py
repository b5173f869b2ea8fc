"""Detection asks a model's languages for each text, so they are remembered for as long as they hold."""

import json
from unittest import mock

from support.released import thawed

from dragoman.model_store import locate
from dragoman.model_store.choosing import source_languages


def test_a_model_is_opened_again_only_once_its_settings_have_changed(tmp_path):
    model = thawed("toy", tmp_path)
    with mock.patch.object(locate, "locate", wraps=locate.locate) as opening:
        assert source_languages(model) == source_languages(str(model)) == {"en"}
        assert opening.call_count == 1
        settings = json.loads((model / "config.json").read_text())
        settings["directions"][0]["source"] = "pt-BR"
        (model / "config.json").write_text(json.dumps(settings))
        assert source_languages(model) == {"pt-BR"}
