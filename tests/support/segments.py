"""Stand-ins for a model, as functions from a segment to a segment."""

import re

from hypothesis import strategies

from dragoman.documents.formats import parse
from dragoman.text.segment import Mark

_SIGNS = {"open": "⟨", "close": "⟩", "atom": "●", "point": "¦"}
MARKUP = [
    *"<>&\"'\\`*_~[](){}#|!%$:=-+.,; \t\r\n\x00\x01\x1b\x85\u2028\ufffe\ud800aZ9é日🙂",
    *("\n\n", "-->", "]]>", "<!--", "<b>", "</i>", "</p>", "<script>", "&amp;", "&#0;", "**", "```", "~~~"),
    *("# ", "- ", "1. ", "> ", "---", "[a]: b", "[a](b)", "![", "%s", "%d", "{0}", "{\\an8}", "\\N", "    "),
    *("\n2\n00:00:01,000 --> 00:00:02,000\n", '"\nmsgid "', "NOTE ", "word", "word ", " word"),
]
hostile_texts = strategies.lists(
    strategies.lists(strategies.sampled_from(MARKUP) | strategies.characters(), max_size=4).map("".join),
    min_size=1,
    max_size=12,
)


def sketch(segment):
    """A segment as one string, with a sign for each mark."""
    return "".join(part if isinstance(part, str) else _SIGNS[part.kind] for part in segment)


def sketches(text, name):
    return [sketch(segment) for segment in parse(_bytes(text), name).segments]


def upper(segment):
    return tuple(part.upper() if isinstance(part, str) else part for part in segment)


def by_hand(*wordings):
    """Gives `wordings` in turn. In them, `@0` is the source's first mark, `@1` its second, and so on."""
    remaining = iter(wordings)

    def translate(segment):
        marks = [part for part in segment if isinstance(part, Mark)]
        parts = re.split(r"@(\d)", next(remaining))
        return tuple(marks[int(part)] if index % 2 else part for index, part in enumerate(parts) if part)

    return translate


class Hostile:
    """Writes `texts` in place of the words, and moves the marks as far as `Mark` allows."""

    def __init__(self, texts, random):
        self.texts, self.random, self.said = texts, random, []

    def __call__(self, segment):
        levels = [[]]
        for mark in (part for part in segment if isinstance(part, Mark) and part.kind != "point"):
            if mark.kind == "open":
                levels.append([[mark]])
            elif mark.kind == "close":
                opening, *inside = levels.pop()
                levels[-1].append([*opening, *self._shuffled(inside), mark])
            else:
                levels[-1].append([mark])
        parts = self._shuffled(levels[0])
        points = [part for part in segment if isinstance(part, Mark) and part.kind == "point"]
        places = sorted(self.random.randint(0, len(parts)) for _ in points)
        for place, point in reversed(list(zip(places, points, strict=True))):
            parts.insert(place, point)
        self.said.append(tuple(parts))
        return self.said[-1]

    def _shuffled(self, groups):
        groups = [*groups, ["w"], *([self.random.choice(self.texts)] for _ in range(len(groups) + 2))]
        self.random.shuffle(groups)
        return [part for group in groups for part in group]

    def words(self):
        """All that it wrote, as `visible` gives it."""
        return [visible("".join(part for part in said if isinstance(part, str))) for said in self.said]


def visible(text):
    return re.sub("[\\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]", "", text)


def translated_bytes(content, name, translate=upper, target=None, columns=()):
    document = parse(_bytes(content), name, columns=columns)
    return document.render([translate(segment) for segment in document.segments], target)


def translated(content, name, translate=upper, target=None, columns=()):
    return translated_bytes(content, name, translate, target, columns).decode()


def _bytes(content):
    return content.encode() if isinstance(content, str) else content
