"""Showing text that came from a file."""


def printable(text: str) -> str:
    """`text` with escapes in place of anything that a terminal would act on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
