"""Reading a command line that was written for TensorFlow Serving.

There a switch may have a value, an empty value means none, and an unknown flag is only a notice.
"""

import difflib
import re
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from asyncgraph.errors import InvalidArgumentError, UnimplementedError

_ALTS = "--use_alts_credentials"
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}

_ONE_LOOP = "requests are handled on an event loop; see --workers"
_NO_TFLITE = "TensorFlow Lite models are not run"
_OWN_ENGINE = "asyncgraph chooses its own engine; see --backend"
_OWN_POOLS = "asyncgraph has its own thread pools; see --threads"
_CPU_ONLY = "models run on the CPU"

# The flags that have no meaning here, and why.
IGNORED_SWITCHES = {
    "--enable_grpc_healthcheck_service": "the health service is always on",
    "--enable_profiler": "there is no profiler service; see `asyncgraph profile`",
    "--flush_filesystem_caches": "no files are cached",
    "--prefer_tflite_model": _NO_TFLITE,
    "--remove_unused_fields_from_bundle_metagraph": "it only tunes TensorFlow's memory",
    "--skip_initialize_tpu": _CPU_ONLY,
    "--xla_cpu_compilation_enabled": _OWN_ENGINE,
    "--xla_gpu_compilation_enabled": _CPU_ONLY,
}
IGNORED_OPTIONS = {
    "--grpc_max_threads": _ONE_LOOP,
    "--mixed_precision": "a model runs in the dtypes that it was saved with",
    "--num_tflite_interpreters_per_pool": _NO_TFLITE,
    "--num_tflite_pools": _NO_TFLITE,
    "--num_unload_threads": "unloading never delays a request",
    "--per_process_gpu_memory_fraction": _CPU_ONLY,
    "--platform_config_file": _OWN_ENGINE,
    "--rest_api_num_threads": _ONE_LOOP,
    "--thread_pool_factory_config_file": _OWN_POOLS,
}

# An unknown flag that has one of these words, or is like one of these flags, is an error.
_PROTECTIVE_WORDS = re.compile(
    r"(?<![a-z])(m?tls|ssl|alts|auth|cert|cred|token|passw|sec(ur|ret)|(api)?key|ca\b|verify|"
    r"max-|allow-|bind|listen|flagfile)",
    re.IGNORECASE,
)
_PROTECTIVE_FLAGS = (
    _ALTS,
    "--grpc_channel_arguments",
    "--host",
    "--limit",
    "--max-body-bytes",
    "--max-buffered-bytes",
    "--max-connections",
    "--max-pending",
    "--max-run-bytes",
    "--monitoring_config_file",
    "--rest_api_port",
    "--ssl_config_file",
    "--tls-cert",
    "--tls-key",
    "--token-file",
)


class Arguments(NamedTuple):
    words: list[str]  # for the command's parser
    given: set[str]  # the names of the parameters that they set
    notices: list[str]  # one for each flag that is ignored


def read_arguments(words: Iterable[str], parameters: Iterable[Any]) -> Arguments:
    """`parameters` are the command's."""
    known = {flag: each for each in parameters for flag in (*each.opts, *each.secondary_opts)}
    options: dict[str, list[str]] = {}
    positional, notices, left = [], {}, deque(words)
    while left and left[0] != "--":
        flag, equals, rest = (word := left.popleft()).partition("=")
        value, parameter = rest if equals else None, known.get(flag)
        if not flag.startswith("--"):
            positional.append(word)
        elif flag == _ALTS:
            if _is_on(flag, value, left):
                raise UnimplementedError(f"{flag}: ALTS is not supported; use --ssl_config_file")
        elif flag in IGNORED_SWITCHES:
            _is_on(flag, value, left)
            notices[flag] = f"{flag} is ignored: {IGNORED_SWITCHES[flag]}"
        elif flag in IGNORED_OPTIONS:
            _value(flag, value, left)
            notices[flag] = f"{flag} is ignored: {IGNORED_OPTIONS[flag]}"
        elif parameter is None:
            notices[flag] = _notice_of_unknown(flag, known)
        elif parameter.is_flag:
            is_on = _is_on(flag, value, left) == (flag in parameter.opts)
            options[parameter.name] = (parameter.opts if is_on else parameter.secondary_opts)[:1]
        else:
            value = _value(flag, value, left)
            earlier = options.get(parameter.name, []) if parameter.multiple else []
            options[parameter.name] = (
                [*earlier, f"{flag}={value}"] if value or "_" not in flag else []
            )
    flags = [word for each in options.values() for word in each]
    given = {name for name, each in options.items() if each}
    return Arguments([*flags, *positional, *left], given, list(notices.values()))


def _is_on(flag: str, value: str | None, left: deque[str]) -> bool:
    if value is None:
        value = left.popleft() if left and left[0].lower() in ("true", "false") else "true"
    if value.lower() not in _TRUTHS:
        raise InvalidArgumentError(f"{flag} is true or false, not {value!r}")
    return _TRUTHS[value.lower()]


def _value(flag: str, value: str | None, left: deque[str]) -> str:
    if value is None and (not left or left[0].startswith("--")):
        raise InvalidArgumentError(f"{flag} needs a value")
    return left.popleft() if value is None else value


def _notice_of_unknown(flag: str, known: Iterable[str]) -> str:
    spellings = {each.replace("_", "-"): each for each in (*known, _ALTS)}
    close = difflib.get_close_matches(flag.lower().replace("_", "-"), spellings, 1, 0.8)
    meant = spellings[close[0]] if close else None
    hint = f"; did you mean {meant}?" if meant else ""
    if meant in _PROTECTIVE_FLAGS or _PROTECTIVE_WORDS.search(flag):
        raise InvalidArgumentError(
            f"{flag} is not a flag, and the server may be less protected without it{hint}"
        )
    return f"{flag} is not a flag, and is ignored{hint}"
