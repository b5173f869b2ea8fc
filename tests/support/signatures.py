"""What a public function says that it takes and gives."""

import inspect
import typing
from types import SimpleNamespace


def annotation(function, name):
    """Only this one is looked up, since others may name what is imported for the type checker alone."""
    function = inspect.unwrap(function.__init__ if isinstance(function, type) else function)
    holder = SimpleNamespace(__annotations__={name: function.__annotations__[name]})
    return typing.get_type_hints(holder, function.__globals__)[name]


def keywords_of(function):
    """Named parameters, and the keys of the dictionary in `**settings: Unpack[…]`."""
    names = set()
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            [settings] = typing.get_args(annotation(function, name))
            names |= settings.__required_keys__ | settings.__optional_keys__
        elif each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            names.add(name)
    return names
