"""HTML's elements, by what they mean for a translation, in a page or in a message."""


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


BLOCKS = _names("""
    address article aside audio base blockquote body canvas caption center col colgroup datalist dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header
    hgroup hr html iframe input legend li link listing main map marquee menu meta nav noembed noframes
    noscript object ol optgroup option p pre script search section select style summary table tbody td
    template textarea tfoot th thead title tr ul video xmp""")
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
CODE = _names("code kbd listing math pre rp rt samp svg tt var Code CodeBlock Kbd Math Mermaid")
NOT_MARKUP = _names("iframe noembed script style textarea xmp")
STANDALONE = _names("a button label [")  # The last is a link of Markdown's.
LANGUAGE_MENUS = _names("a option")
# The start tags that end an element whose own end tag may be left out.
ENDED_BY = {
    "p": BLOCKS
    - _names("audio canvas iframe input link map meta noscript object script select textarea video")
    - _names("style title"),
    "li": _names("li"),
    "option": _names("option optgroup"),
    "head": _names("body"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
}
