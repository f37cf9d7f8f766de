"""Running a graph on the event loop and its helper threads."""
