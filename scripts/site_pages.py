"""MkDocs hooks that make the repository's Markdown a site, so that no text is written twice."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
# The pages that lie outside docs/, by their names on the site.
OUTSIDE = {
    "index.md": "README.md",
    "changelog.md": "CHANGELOG.md",
    "contributing.md": "CONTRIBUTING.md",
    "sample.md": "assets/README.md",
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, path in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point each link at its target's place on the site, and bridge a difference in tables."""
    on_site = {_in_repository(file.src_uri): file.src_uri for file in files}
    here = page.file.src_uri

    def moved(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(_in_repository(here)), link[0]))
        if target not in on_site:  # MkDocs reports it, if it is a link and no URL
            return link[0]
        return posixpath.relpath(on_site[target], posixpath.dirname(here) or ".")

    markdown = re.sub(r"(?<=\]\()[^)#\s]+", moved, markdown)
    return re.sub(r"^\|.*", _with_plain_bars, markdown, flags=re.M)


def on_page_content(html: str, page: Page, **_: object) -> str:
    """Shorten the registered names in the table of contents, which is too narrow for their prefix."""
    entries = list(page.toc)
    while entries:
        entry = entries.pop()
        entry.title = re.sub(r"^spacy_dpstruct\.(?=.*\.v\d)", "", entry.title)
        entries += entry.children
    return html


def _in_repository(name: str) -> str:
    return OUTSIDE.get(name, f"docs/{name}")


def _with_plain_bars(row: re.Match[str]) -> str:
    """Unescape the bars in a table row's code. GitHub needs the backslash, and MkDocs would show it."""
    return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])
