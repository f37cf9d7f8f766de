"""`Session`: from fetches and feeds to a cached plan, a run, and values for the caller."""

from asyncgraph.session.session import Session

__all__ = ["Session"]
