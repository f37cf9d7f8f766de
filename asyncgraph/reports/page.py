"""A run as one self-contained web page."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncgraph.reports.metadata import RunMetadata


def render_page(metadata: "RunMetadata", title: str) -> str:
    # Every program imports this module, and few make a page.
    from asyncgraph.reports.page_bundle import bundle_page
    from asyncgraph.reports.page_data import page_data

    return bundle_page(title, page_data(metadata))
