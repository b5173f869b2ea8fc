"""What a release offers, as plain data that can be pinned.

    python tests/support/released.py surface|translations|run

writes that pin into tests/released/, from whichever Dragoman is installed.
"""

import argparse
import dataclasses
import hashlib
import importlib
import inspect
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dragoman

PINS = Path(__file__).parents[1] / "released"
RUN_SETTINGS = {
    "preset": "tiny", "encoder_layers": 1, "decoder_layers": 1, "d_model": 24, "d_ff": 24, "heads": 2,
    "vocab_size": 320, "batch_tokens": 256, "held_out": 8, "extra_length": 2, "precision": "float32",
    "dropout": 0.0, "steps": 400, "validate_every": 150,
}  # fmt: skip
# Lines of newstest2013, and how they are translated.
SAMPLES = {
    "de, beam 4": ("de", slice(0, 1500, 10), {}),
    "fr, greedy": ("fr", slice(1503, 2503, 10), {"beam": 1}),
    "ro, with a glossary": ("ro", slice(2507, 3000, 10), {"glossary": {"people": "persoane", "year": "an"}}),
}


def parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name}
        | ({} if each.default is each.empty else {"default": repr(each.default)})
        for each in inspect.signature(function).parameters.values()
    ]


def python_names():
    """Each public name and member, with its parameters if it can be called."""
    found = {}
    for name in dragoman.__all__:
        value = getattr(dragoman, name)
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        found[name] = None if is_error else parameters(value)
        if is_error or not isinstance(value, type):
            continue
        fields = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        for member in {*dir(value), *fields}:
            if not member.startswith("_"):
                method = getattr(value, member, None)
                is_method = inspect.isfunction(method) or inspect.ismethod(method)
                found[f"{name}.{member}"] = parameters(method) if is_method else None
    return found


def flags():
    """Each flag and positional argument of each command."""
    from dragoman.cli.main import COMMANDS

    found = {}

    def visit(command, parser):
        positions = 0
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for name, inner in action.choices.items():
                    visit(f"{command} {name}", inner)
                continue
            positions += not action.option_strings
            for flag in action.option_strings or [f"argument {positions}"]:
                found[f"{command} {flag}"] = {
                    "values": action.nargs,
                    "required": action.required,
                    "choices": action.choices and list(action.choices),
                }

    for name in COMMANDS:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"dragoman.cli.{name}").add_arguments(parser)
        visit(name, parser)
    return found


def routes(description):
    """Each route of an OpenAPI description, with the names of its parameters."""
    found = {}
    for path, methods in description["paths"].items():
        for method, route in methods.items():
            names = {each["name"] for each in route.get("parameters", ())}
            for content in route.get("requestBody", {}).get("content", {}).values():
                schema = content["schema"]
                if "$ref" in schema:
                    schema = description["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
                names |= set(schema.get("properties", ()))
            found[f"{method.upper()} {path}"] = sorted(names)
    return found


def translation_digests(lines, sample):
    """Digests, because the sentences are not ours to publish."""
    target, chosen, settings = SAMPLES[sample]
    translator = dragoman.Translator("google-t5/t5-small", target=target)
    found = translator.details(lines[chosen], **settings)
    return [hashlib.sha256(each.translation.encode()).hexdigest()[:6] for each in found]


def _pin_surface(scratch):
    from support.servers import babbler, command

    with command("--model", babbler(scratch / "model")) as (_, _, server):
        pinned = {
            "python": python_names(),
            "flags": flags(),
            "routes": routes(server.get("/openapi.json").json()),
        }
    lines = (
        f'"{part}: {name}": {json.dumps(pinned[part][name])}'
        for part in pinned
        for name in sorted(pinned[part])
    )
    (PINS / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _pin_translations(_):
    from support.resources import DATA

    lines = (DATA / "wmt14/newstest2013.en-de.en").read_text().splitlines()
    pinned = {sample: " ".join(translation_digests(lines, sample)) for sample in SAMPLES}
    (PINS / "translations.json").write_text(json.dumps(pinned, indent=1) + "\n")


def _pin_run(scratch):
    from support.training import as_flags, toy_corpus

    files = [path.name for path in toy_corpus(scratch, pairs=1500)]
    words = [sys.executable, "-m", "dragoman", "train", *files, "--out", "run", *as_flags(RUN_SETTINGS)]
    with subprocess.Popen(words, cwd=scratch) as process:
        while not (scratch / "run/model.safetensors").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    shutil.copytree(scratch / "run", PINS / "run-1", ignore=shutil.ignore_patterns("*.png", "*tfevents*"))


if __name__ == "__main__":
    sys.path[0] = str(PINS.parent)
    with tempfile.TemporaryDirectory() as folder:
        globals()[f"_pin_{sys.argv[1]}"](Path(folder))
