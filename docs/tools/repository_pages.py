"""A MkDocs hook for links that leave docs/, so that the same pages work on a code host and as a site.

The pages that stand beside the code join the site under `repository/`. A link to any other file of the
repository becomes plain text. A link to a file that does not exist is left for MkDocs to report.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = ("CHANGELOG.md", "recipes/README.md", "tests/README.md", "benchmarks/README.md")
CODE_OR_LINK = re.compile(
    r"^```.*?^```|`[^`\n]+`|\[(?P<text>[^\[\]]+)\]\((?P<path>[\w./-]+)(?P<anchor>#[^)\s]*)?\)", re.M | re.S
)


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name in PAGES:
        files.append(File.generated(config, f"repository/{name}", abs_src_path=str(ROOT / name)))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    in_site = {Path(file.abs_src_path): file.src_uri for file in files if file.abs_src_path}

    def relink(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (Path(page.file.abs_src_path).parent / match["path"]).resolve()
        if target in in_site:
            path = os.path.relpath(DOCS / in_site[target], (DOCS / page.file.src_uri).parent)
            return f"[{match['text']}]({path}{match['anchor'] or ''})"
        return match["text"] if target.exists() else match[0]

    return CODE_OR_LINK.sub(relink, markdown)
