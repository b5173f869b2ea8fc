"""`dragoman info`."""

import argparse
import dataclasses
import json
import textwrap

from dragoman.decoding.model_info import ModelInfo, info


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="M", help="a model (default: that for en-de)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:
    found = info(arguments.model)
    if arguments.json:
        print(json.dumps(dataclasses.asdict(found), default=str))
        return
    for label, value in _rows(found).items():
        first, *rest = value.split("\n")
        print(f"{label:<14}{first}", *(" " * 14 + line for line in rest), sep="\n")


def _rows(found: ModelInfo) -> dict[str, str]:
    engine = "only PyTorch" if found.kernels == "none" else f"{found.kernels} kernels"
    rows = {
        "folder": f"{found.path} (format version {found.format_version})",
        "origin": f"imported from {found.imported_from}" if found.imported_from else "trained with Dragoman",
        "digest": found.digest,
        "licence": found.licence,
        "languages": "\n".join(map(str, found.languages)),
        "any pair of": textwrap.fill(" ".join(found.any_pair_of), 86, break_on_hyphens=False),
        "hears": textwrap.fill(" ".join(found.hears), 86, break_on_hyphens=False),
        "parameters": f"{found.parameters:,}",
        "architecture": _settings(found.architecture),
        "search": _settings(found.search),
        "engine": f"{engine}, {found.threads} thread{'s' * (found.threads > 1)}",
    }
    return {label: value for label, value in rows.items() if value}


def _settings(values: dict[str, object]) -> str:
    text = " ".join(f"{name}={value}".lower() for name, value in values.items() if value is not None)
    return textwrap.fill(text, 86)
