"""Printing Markdown tables."""


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def verdict(goal, is_met):
    return goal + ("" if is_met else ", MISSED")


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"
