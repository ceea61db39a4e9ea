"""Runs --prepare and --baseline-setup, and meters the Python programs that they start."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from typing import Any

from . import http_clients, protocol
from .channel import Channel
from .meter import Meter
from .paths import METER_VARIABLE


def run_command(channel: Channel, command: str) -> None:
    """Ends the process with the command's status."""
    # Under /tmp, since the path of a socket may have only about 100 characters.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        os.environ[METER_VARIABLE] = os.path.join(folder, "meter")
        server.bind(os.environ[METER_VARIABLE])
        server.listen()
        threading.Thread(target=_accept, args=(server, channel), daemon=True).start()
        status = subprocess.call(command, shell=True)
    os._exit(status if status >= 0 else 128 - status)


def _accept(server: socket.socket, channel: Channel) -> None:
    with contextlib.suppress(OSError):
        while True:
            threading.Thread(target=_relay, args=(server.accept()[0], channel), daemon=True).start()


def _relay(child: socket.socket, channel: Channel) -> None:
    def reply(answer: Future[Any]) -> None:
        with contextlib.suppress(OSError):
            child.sendall(protocol.encode(answer.result()))

    for line in filter(protocol.is_message, child.makefile("rb")):
        message = protocol.decode_from_worker(line)
        if isinstance(message, (protocol.Acquire, protocol.Release)):
            channel.ask(message).add_done_callback(reply)
        else:
            channel.send(message)


def meter_through(address: str) -> None:
    """Called in a program that the command has started."""
    worker = socket.socket(socket.AF_UNIX)
    with contextlib.suppress(OSError):  # a daemon that started after the command had ended
        worker.connect(address)
        http_clients.install(Meter(Channel(worker.makefile("rb"), worker.makefile("wb"))))
