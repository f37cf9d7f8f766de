"""The server's log, on standard error. No text in a record can pass for another record."""

import json
import logging
from datetime import UTC, datetime

from asyncgraph.cli.serve.flags import Flags, LogFormat
from asyncgraph.serving.client_errors import indented_lines


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return indented_lines(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
        }
        if isinstance(fields := getattr(record, "fields", None), dict):
            entry = fields | entry
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def start_logging(flags: Flags) -> None:
    process = " [%(process)d]" if flags.workers > 1 else ""
    text = TextFormatter(f"%(asctime)s %(levelname)s{process} %(message)s")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if flags.log_format is LogFormat.JSON else text)
    level = logging.getLevelNamesMapping()[flags.log_level.name]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    logging.getLogger("asyncgraph").setLevel(level)
    logging.getLogger("asyncgraph.serving.access").setLevel(logging.INFO)  # It has its own flag.
    logging.captureWarnings(True)
