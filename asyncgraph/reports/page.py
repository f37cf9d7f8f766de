"""A run as one web page, which has the files of `web/` inside it and can load nothing else.

Users' text reaches the page only as JSON, which the scripts put into text nodes, and as the title.
"""

import base64
import hashlib
import html
import json
import re
from importlib import resources
from string import Template
from typing import Any

from asyncgraph.reports.display import printable

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+\.js)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:class|const|function) (\w+))", re.MULTILINE)


def render_page(title: str, data: dict[str, Any]) -> str:
    """`data` is what `page_data` gives."""
    style = _read("theme.css") + _read("page.css")
    modules: dict[str, str] = {}
    _add_module("main.js", modules)
    script = "\n".join(["const modules = {};", *modules.values()])
    return Template(_read("page.html")).substitute(
        policy=(
            f"default-src 'none'; style-src {_fingerprint(style)}; "
            f"script-src {_fingerprint(script)}; base-uri 'none'; form-action 'none'"
        ),
        title=html.escape(printable(title)),
        style=style,
        # Without a `<`, nothing can end the element or open a comment in it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
    )


def _add_module(name: str, modules: dict[str, str]) -> None:
    """Inline scripts cannot import each other, so each module becomes a call that gives exports."""
    source = _read(name)
    for _, imported in _IMPORT.findall(source):
        if imported not in modules:
            _add_module(imported, modules)
    exports = ", ".join(exported for _, exported in _EXPORT.findall(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
    modules[name] = f'modules["{name}"] = (() => {{\n{body}return {{ {exports} }};\n}})();'


def _read(name: str) -> str:
    return resources.files("asyncgraph.reports").joinpath("web", name).read_text("utf-8")


def _fingerprint(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
