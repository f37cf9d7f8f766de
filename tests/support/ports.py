"""Ports for servers that another process starts."""

import socket


def free_port():
    """A loopback port that the system will not give to anyone else for about a minute.

    A connection that was closed on it keeps it in TIME_WAIT. That stops other tests' sockets from
    getting it by chance, while a server that asks for it by number may still listen there.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()
    return address[1]
