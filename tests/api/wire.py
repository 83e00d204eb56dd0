"""Writes HTTP by hand, as a slow or broken caller does."""

import socket
from http.client import HTTPResponse

from tests.api.service import PATIENCE_S, TOKEN, Service


def connect(service: Service) -> socket.socket:
    return socket.create_connection(("127.0.0.1", int(service.url.rpartition(":")[2])), PATIENCE_S)


def post(service: Service, body: bytes, length: int | None = None) -> socket.socket:
    """An open connection that has sent this much of a body of `length` bytes."""
    connection = connect(service)
    head = f"POST /v1/solve HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {TOKEN}\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def reply_on(connection: socket.socket) -> HTTPResponse:
    reply = HTTPResponse(connection)
    reply.begin()
    return reply


def is_dropped(connection: socket.socket) -> bool:
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True
