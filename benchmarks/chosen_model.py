"""The model that a benchmark's options name, as the public interface and the folder format describe it."""

import argparse
import json
import subprocess
import warnings
from dataclasses import dataclass
from pathlib import Path

import harness

import dragoman


@dataclass(frozen=True)
class ChosenModel:
    name: str
    target: str
    threads: int
    folder: Path

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "ChosenModel":
        """Fetches the model if need be, so that no measurement includes that.

        Another process does it, since a command's peak memory is at least that of the one that starts it.
        """
        asked = subprocess.run([*harness.DRAGOMAN, "info", arguments.model, "--json"], stdout=subprocess.PIPE)
        if asked.returncode:
            raise SystemExit(asked.returncode)
        info = json.loads(asked.stdout)
        target = arguments.to or info["languages"][0]["target"]
        name = str(Path(arguments.model).absolute()) if Path(arguments.model).exists() else arguments.model
        return cls(name, target, arguments.threads, Path(info["path"]))

    @property
    def config(self) -> dict:
        return json.loads((self.folder / "config.json").read_text("utf-8"))

    @property
    def direction(self) -> dict:
        return next(each for each in self.config["directions"] if each["target"] == self.target)

    @property
    def prompt(self) -> str:
        """What a peer must put before each text, with its space."""
        return f"{self.direction['prompt'].strip()} ".lstrip()

    @property
    def flags(self) -> list[str]:
        return ["--model", self.name, "--to", self.target, "--threads", str(self.threads)]

    def vocabulary(self, side: str) -> Path:
        """The SentencePiece file of `source` or `target`."""
        own = self.folder / f"{side}.spm"
        return own if own.exists() else self.folder / "vocabulary.spm"

    def translator(self, **settings: str) -> "dragoman.Translator":
        """It does not warn. It has translated already, so that no measurement includes loading."""
        warnings.simplefilter("ignore", dragoman.DragomanWarning)
        translator = dragoman.Translator(self.name, target=self.target, threads=self.threads, **settings)
        translator.translate("Good morning.")
        return translator
