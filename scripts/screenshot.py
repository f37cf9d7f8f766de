"""Rewrite docs/images/profile.png. It needs the `browser` extra, and Chromium on the PATH."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Playwright, sync_playwright

import asyncgraph as ag

IMAGE = Path(__file__).resolve().parents[1] / "docs" / "images" / "profile.png"

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_WITHOUT_BACKGROUND_NETWORKING = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def start_chromium(playwright: Playwright) -> Browser:
    """The installed one, headless. The browser tests use this too."""
    path = next(filter(None, map(shutil.which, _BROWSERS)), None)
    if path is None:
        raise FileNotFoundError(f"none of {', '.join(_BROWSERS)} is on the PATH")
    return playwright.chromium.launch(executable_path=path, args=_WITHOUT_BACKGROUND_NETWORKING)


def build_ranker() -> ag.Graph:
    """A model with something of everything to show: I/O, threads, and parallel branches."""
    random = np.random.default_rng(0)

    def dense(x: ag.Tensor, inputs: int, outputs: int) -> ag.Tensor:
        return x @ random.standard_normal((inputs, outputs), np.float32)

    def tower(name: str, latency: float, width: int) -> ag.Tensor:
        features = random.standard_normal((512, width), np.float32)

        async def fetch(_user: np.int64) -> np.ndarray:
            await asyncio.sleep(latency)
            return features

        with graph.name_scope(name):
            fetched = ag.ops.call(fetch, user, dtype="float32", shape=features.shape, name="fetch")
            return ag.ops.relu(dense(fetched, width, 512))

    with ag.Graph() as graph:
        user = ag.ops.placeholder("int64", [], name="user")
        towers = [tower("profile", 0.002, 128), tower("items", 0.009, 768)]
        towers.append(tower("history", 0.005, 384))
        with graph.name_scope("head"):
            hidden = ag.ops.tanh(dense(ag.ops.add_n(towers), 512, 384))
        ag.ops.softmax(hidden, name="scores")
    return graph


async def measure(graph: ag.Graph) -> ag.RunMetadata:
    metadata = ag.RunMetadata()
    async with ag.Session(graph) as session:
        for _ in range(3):  # The first runs plan, and start threads.
            await session.run("scores:0", {"user:0": 7}, metadata=metadata)
    return metadata


def main() -> None:
    metadata = asyncio.run(measure(build_ranker()))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "profile.html")
        metadata.save_html(path, title="ranker")
        page = start_chromium(playwright).new_page(viewport={"width": 1360, "height": 900})
        page.goto(path.as_uri())
        page.locator("#table").get_by_text("items/MatMul").click()
        page.screenshot(path=IMAGE)


if __name__ == "__main__":
    main()
