"""Listening on a port, with or without TLS."""

import contextlib
import os
import socket
import ssl
import sys
import tempfile
from pathlib import Path

from asyncgraph import errors
from asyncgraph.formats.files import explained_os_errors, read_file
from asyncgraph.formats.serving.config import TlsConfig

Pem = Path | bytes  # a file, or its content

_BACKLOG = 4096
_MAX_CONNECTIONS = 8192
_SPARE_DESCRIPTORS = 192  # for models' files, and for users' own connections


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=_BACKLOG)
    except (OSError, OverflowError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0  # Those of name look-ups are negative.
        reason = os.strerror(number) if number > 0 else error
        raise errors.UnavailableError(
            f"cannot listen on {address_of(host, port)}: {reason}"
        ) from None
    # Connections inherit these. asyncio sets the first only for sockets made with IPPROTO_TCP.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # to find clients that vanished
    return listener


def reserve(host: str, port: int) -> socket.socket:
    """Keep a port that workers will each bind from any other server, which checks it first."""
    with listen(host, port) as probe:
        address, holder = probe.getsockname(), socket.socket(probe.family)
    if sys.platform == "linux":  # Elsewhere a socket that does not listen would still get calls.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # past closed connections
        holder.bind(address)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    return holder


def require_unused(path: Path) -> None:
    """gRPC would replace the Unix socket of a server that is running."""
    if sys.platform != "win32" and path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if not probe.connect_ex(os.fspath(path)):
                raise errors.UnavailableError(f"cannot listen on {path}: another server does")


def connections_that_fit() -> int:
    """For each of the two protocols."""
    if sys.platform == "win32":
        return _MAX_CONNECTIONS
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    share = _MAX_CONNECTIONS if most == resource.RLIM_INFINITY else (most - _SPARE_DESCRIPTORS) // 2
    return max(min(share, _MAX_CONNECTIONS), 1)


def load_tls(certificate: Pem, key: Pem, client_ca: Pem | None) -> tuple[TlsConfig, ssl.SSLContext]:
    """For gRPC, and for HTTP."""
    authority = None if client_ca is None else _content(client_ca)
    config = TlsConfig(_content(certificate), _content(key), authority)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        with contextlib.ExitStack() as stack:
            context.load_cert_chain(_file(certificate, stack), _file(key, stack), password=b"")
    except ssl.SSLError as error:
        raise errors.InvalidArgumentError(
            f"{_title(certificate, 'certificate')} and {_title(key, 'key')} are not "
            f"a PEM certificate and its unencrypted key: {error}"
        ) from None
    if client_ca is not None and authority is not None:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError) as error:
            title = _title(client_ca, "authority")
            raise errors.InvalidArgumentError(f"{title} is no PEM certificate: {error}") from None
    return config, context


def _content(pem: Pem) -> bytes:
    return pem if isinstance(pem, bytes) else read_file(pem)


def _file(pem: Pem, stack: contextlib.ExitStack) -> Path:
    """Python's `ssl` takes a key only from a file."""
    if isinstance(pem, Path):
        return pem
    with explained_os_errors("write", Path("a temporary file")):
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "pem")
        path.write_bytes(pem)
    return path


def _title(pem: Pem, role: str) -> str:
    return f"the TLS {role}" if isinstance(pem, bytes) else str(pem)
