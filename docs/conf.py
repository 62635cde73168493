"""Sphinx's settings; `scripts/docs` builds the site.

The source folder is the repository's root, so that every relative link works both in the site and
on a code host. The README is the front page.
"""

import inspect
import re
from pathlib import Path

from sphinx.application import Sphinx

import dasksub

project = "dasksub"
release = dasksub.__version__

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/api/*.rst", "*/README.md"]
exclude_patterns = [".*", "site"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
myst_heading_anchors = 3
smartquotes = False  # they would turn --flag into a dash

templates_path = [str(Path(__file__).with_name("theme"))]  # autosummary needs the whole path
autodoc_typehints = "none"  # the docstrings give the types
autodoc_member_order = "bysource"
default_role = "literal"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"dasksub {release}"
html_static_path = ["theme/site.css"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False


def add_menu(_app: Sphinx, page: str, source: list[str]) -> None:
    """Make the site's menu from the README's table of pages."""
    if page == root_doc:
        rows = re.findall(r"(?m)^\| \[(.+?)\]\((.+?)\)", source[0])
        entries = "".join(f"{title} <{path}>\n" for title, path in rows)
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{entries}```\n"


def skip_member(_app: Sphinx, _kind: str, _name: str, member: object, *_: object) -> bool | None:
    """Leave out what scikit-learn documents, and what has no numpydoc section, being internal."""
    definition = inspect.unwrap(getattr(member, "fget", member))
    foreign = (getattr(definition, "__module__", None) or "").startswith("sklearn")
    return foreign or "\n---" not in (inspect.getdoc(member) or "") or None


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_menu)
    app.connect("autodoc-skip-member", skip_member)
