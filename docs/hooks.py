"""What MkDocs adds to the Markdown pages: the README, the changelog and the generated references.

The pages link to each other as they lie in the repository, so that they also read well there.
"""

from __future__ import annotations

import inspect
import posixpath
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import hedgefield
from hedgefield import _generated
from hedgefield._fields import Record
from hedgefield._keywords import meanings

ROOT = Path(__file__).parents[1]
# The pages outside docs/, by their names on the site.
OUTSIDE = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
LINK = re.compile(r"(?<=\]\()(?!\w+:|#)[^)#\s]+(?=[^)\s]*\))")


def in_repository(uri: str) -> str:
    return OUTSIDE.get(uri, f"docs/{uri}")


def site_uri(path: str) -> str:
    uris = {source: uri for uri, source in OUTSIDE.items()}
    return uris.get(path) or (path.removeprefix("docs/") if path.startswith("docs/") else f"source/{path}")


def target(uri: str, link: str) -> str:
    """The repository's path to which a page links."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(in_repository(uri)), link))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds every file outside docs/ that a page links to."""
    uris = [*OUTSIDE, *(page.src_uri for page in files.documentation_pages())]
    paths = set(OUTSIDE.values())
    for uri in uris:
        text = (ROOT / in_repository(uri)).read_text(encoding="utf-8")
        paths |= {target(uri, link) for link in LINK.findall(text)}
    for path in sorted(paths):
        if not path.startswith("docs/") and (ROOT / path).is_file():
            files.append(File.generated(config, site_uri(path), abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    uri = page.file.src_uri

    def relink(link: re.Match[str]) -> str:
        return posixpath.relpath(site_uri(target(uri, link[0])), posixpath.dirname(uri) or ".")

    markdown = LINK.sub(relink, markdown)
    writer = {"options.md": options, "fields.md": fields, "api.md": api}.get(uri)
    return markdown.replace("<!-- generated -->", "\n\n".join(writer())) if writer else markdown


def options() -> Iterator[str]:
    def help_of(*command: str) -> str:
        line = [sys.executable, "-m", "hedgefield", *command, "--help"]
        return subprocess.run(line, capture_output=True, check=True, encoding="utf-8").stdout

    for command in re.findall(r"^  ([a-z]+) ", help_of().split("\n\nOptions:")[0], re.MULTILINE):
        if command != "help":
            yield f"## {command}\n\n```text\n{help_of(command)}```"


def results() -> dict[str, list[type]]:
    """Each public class that has fields, with the generated classes that declare them."""
    classes = inspect.getmembers(hedgefield, inspect.isclass)
    bases = {name: [base for base in each.__bases__ if is_generated(base)] for name, each in classes}
    return {name: own for name, own in bases.items() if own}


def is_generated(each: type) -> bool:
    return each.__module__ == _generated.__name__


def fields() -> Iterator[str]:
    records = sorted(filter(is_generated, Record.__subclasses__()), key=lambda each: each.__name__)
    for name, bases in results().items():
        yield f"## {name}\n\n{table(bases, records)}"
    yield "## Records within the results"
    for record in records:
        yield f"### {record.__name__}\n\n{table([record], records)}"


def table(declaring: Sequence[type], records: Sequence[type]) -> str:
    rows: dict[str, str] = {}
    for own in declaring:
        for name, meaning in meanings(own).items():
            words = re.findall(r"\w+", str(own.__annotations__[name].__origin__))
            held = [each.__name__ for each in records if each.__name__ in words]
            links = "".join(f" See [{record}](#{record.lower()})." for record in held)
            rows.setdefault(name, f"| `{name}` | {meaning}{links} |")
    return "\n".join(["| Field | Meaning |", "|---|---|", *rows.values()])


def api() -> Iterator[str]:
    """The models first, then the functions, and then what they return."""
    rest = sorted(hedgefield.__all__, key=lambda name: not name.islower())
    for name in dict.fromkeys(["Model", "Policy", "Mdp", "MdpPolicy", *rest]):
        if name != "__version__":
            yield f"::: hedgefield.{name}"
        if name in results():
            yield f"[The fields of `{name}`](fields.md#{name.lower()}) are its attributes."
