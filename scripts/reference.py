"""The API reference, from the public names' signatures and docstrings."""

import inspect

import asyncgraph as ag
from scripts.surface import MODULES, entries_of

HEADER = """\
# API reference

<!-- Written by `make generate` from the docstrings. -->

These names are public, with the other [builders](op-list.md) of `asyncgraph.ops` and the attributes
that the manual describes. Any other module or name may change. The package has type annotations. A
type checker takes each result of `run` for an array, so narrow others with `isinstance` or `cast`.
"""


def reference():
    parts = [HEADER]
    for module in MODULES:
        if module is ag.errors:
            parts += [f"## `{module.__name__}`\n", _error_table()]
        else:
            # A builder that is made from an op has its signature in the type stub.
            entries = (it for it in entries_of(module) if not hasattr(it.value, "definition"))
            parts += [f"## `{module.__name__}`\n", *map(_section, entries)]
    return "\n".join(filter(None, parts))


def _section(entry):
    if inspect.ismodule(entry.value):
        return ""
    assert entry.doc, f"{entry.name} has no docstring"
    declaration = f"`{'await ' * entry.is_async}{entry.name}{entry.parameters}`"
    if "." in entry.name:
        return (
            f"- {declaration}: {entry.doc}".replace("\n", "\n  ").replace("\n  \n", "\n\n") + "\n"
        )
    paragraphs = [f"### `{entry.name}`", entry.parameters and declaration, entry.doc]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _error_table():
    rows = (
        f"| `{it.name}` | {it.value.code} | {' '.join(it.doc.split())} |"
        for it in entries_of(ag.errors)
    )
    return "\n".join(["| Class | Code | Meaning |", "|---|---|---|", *rows]) + "\n"
