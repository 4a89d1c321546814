"""Sphinx's settings for the manual's site, which `make docs` builds without using the network."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import jinja2

import pilus
from pilus.engine.storage.describe import TAGS

ROOT = Path(__file__).resolve().parents[1]
OUTER_PAGES = {"index": "README.md", "changelog": "CHANGELOG.md"}
TOPICS = {
    "api": "Searching, and results",
    "spaces": "Spaces",
    "problems": "Problems and constraints",
    "algorithms": "Algorithms",
    "operators": "Operators",
    "errors": "Errors",
}
"""How the table of the top package's names is divided, by the folder that each comes from."""
HOOKS = {"details", "headline", "write_files", "figure_data", "sections", "page", "of"}
"""The methods by which a tool's result fills its files and report. Users do not call them."""

project, release = "Pilus", pilus.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "cyclopts.sphinx_ext",
]
exclude_patterns = ["site"]
myst_heading_anchors = 4
smartquotes = False  # it would turn the -- of a flag into a dash

html_theme = "furo"
html_title = f"Pilus {release}"
html_show_copyright = html_copy_source = False
html_static_path, html_css_files = ["site/manual.css"], ["manual.css"]

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autosummary_generate = False
napoleon_google_docstring = False
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"


def own_members(kind):
    """The methods and properties of a class that are for users, less those of a public base.

    Spaces, operators and algorithms have none: only the engine calls their methods.
    """
    if kind in TAGS or hasattr(kind, "splice") or kind.__module__.startswith("pilus.operators"):
        return []
    bases = [base for base in kind.__mro__[1:] if base is not pilus.Result]
    found = {
        member: None
        for base in (kind, *bases)
        if base.__module__.startswith("pilus")
        for member, value in vars(base).items()
        if inspect.isfunction(value) or isinstance(value, property | cached_property)
    }
    return [member for member in found if member[0] != "_" and member not in HOOKS]


def write_reference(app):
    """Write a page for each public package, with a table of its names and then each in full."""
    folder = Path(app.srcdir, "api")
    folder.mkdir(exist_ok=True)
    template = jinja2.Template(Path(app.srcdir, "site", "package.rst").read_text())
    for package in [pilus, *filter(inspect.ismodule, public(pilus).values())]:
        shown = public(pilus) if package is not pilus else {}
        names = {name: x for name, x in public(package).items() if shown.get(name) is not x}
        classes = {name: own_members(x) for name, x in names.items() if inspect.isclass(x)}
        functions = [name for name, x in names.items() if inspect.isfunction(x)]
        constants = {
            name: x if isinstance(x, str) else ", ".join(x)
            for name, x in names.items()
            if isinstance(x, str | dict)
        }
        topics = {title: [] for title in TOPICS.values()} if package is pilus else {}
        for name in [*functions, *classes]:
            home = TOPICS[names[name].__module__.split(".")[1]] if package is pilus else ""
            topics.setdefault(home, []).append(name)
        page = template.render(
            topics=topics,
            package=package.__name__,
            functions=functions,
            classes=classes,
            constants=constants,
        )
        (folder / f"{package.__name__}.rst").write_text(page)


def public(package):
    return {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}


def with_outer_page(app, name, source):
    """Begin a page with its file in the repository's root, whose links start from there."""
    if name in OUTER_PAGES:
        path = ROOT / OUTER_PAGES[name]
        app.env.note_dependency(path)
        text = re.sub(r"\]\((?!http|#)", "](../", path.read_text("utf-8")).replace(
            "](../docs/", "]("
        )
        for page, file in OUTER_PAGES.items():
            text = text.replace(f"](../{file}", f"]({page}.md")
        source[0] = f"{text}\n{source[0]}"


def with_constructor(app, what, name, thing, options, lines):
    """Describe the parameters of a class whose `__init__` gets them from an options class."""
    if what == "class" and "Parameters" not in lines:
        _, heading, rest = (thing.__init__.__doc__ or "").partition("Parameters\n")
        lines += ["", *(heading + rest).splitlines()]


def without_signature(app, what, name, thing, *rest):
    """Users get results and never make them, so their constructors are not shown."""
    return ("", None) if what == "class" and issubclass(thing, pilus.Result) else None


def setup(app):
    app.connect("autodoc-process-signature", without_signature)
    app.connect("builder-inited", write_reference)
    app.connect("source-read", with_outer_page)
    app.connect("autodoc-process-docstring", with_constructor, priority=100)
