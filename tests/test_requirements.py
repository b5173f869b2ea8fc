"""The lower bounds in pyproject.toml can be met."""

import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def test_no_lower_bound_is_below_what_a_dependency_needs():
    lines = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["serve"]]
    least = {
        each.name: bound.version
        for each in map(Requirement, lines)
        for bound in each.specifier
        if bound.operator == ">="
    }
    # These two are the ones whose own oldest allowed releases set the bounds.
    for dependency, names in {"py3langid": {"numpy"}, "fastapi": {"pydantic", "starlette"}}.items():
        needs = {
            each.name: each for each in map(Requirement, metadata.requires(dependency)) if not each.marker
        }
        for name in names:
            assert least[name] in needs[name].specifier, (dependency, name)
