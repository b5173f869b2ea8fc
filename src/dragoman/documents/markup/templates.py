"""The code that a site's generator runs before it reads a page: Liquid's and Jinja's tags, Hugo's shortcodes.

Each pattern stops where the next of its kind begins, so that a scan stays linear.
"""

TAG = r"\{%(?:[^%{]++|%(?!\})|\{(?!%))*+%\}"
SHORTCODE = r"\{\{[<%](?:[^>%{]++|[>%](?!\}\})|\{(?!\{[<%]))*+[>%]\}\}"
VALUE = r"\{\{(?:[^{}]|\{[^{}]{0,200}+\}){0,500}+\}\}"

CODE_NAME = (
    r"(?:highlight|(?:source)?code(?:-?block|-toggle|-cell)?|(?:k|l)atex|tex|math(?:jax|-?block)?|equation"
    r"|formula|mermaid|plantuml|graphviz|chart|diagram|terminal|console|comment|schema|javascript|stylesheet)"
)
"""What a tag or a directive is called that holds no prose."""
_END = r"(?:\{%-?\s*+end|\{\{[<%]\s*+/\s*+)(?P=code_name)\s*+-?[%>]\}\}?+"
_START = r"(?:\{%-?|\{\{[<%])\s*+"
CODE_BLOCK = (
    rf"{_START}(?P<code_name>{CODE_NAME})(?![\w-])"
    rf"(?:[^{{]++|(?!{_END}|{_START}(?P=code_name)(?![\w-]))\{{)*+{_END}"
)
