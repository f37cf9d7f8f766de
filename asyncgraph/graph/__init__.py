"""The in-memory graph, and the protocols that ops and backends are written against."""
