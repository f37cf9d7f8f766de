"""Files and protobuf messages, to and from the in-memory graph."""
