"""An object in another Python process, whose methods are called through pipes.

Unlike a script of `subprocess_peer`, it starts once and keeps its data, so its calls can alternate
with logitcore's. The peer interpreter runs this module, so it must stay valid in Python 3.14.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness import pin_to_one_core
from subprocess_peer import build_environment


@dataclass(frozen=True)
class RemoteObject:
    process: subprocess.Popen

    def call_method(self, name: str, *arguments):
        pickle.dump((name, arguments), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


@dataclass(frozen=True)
class LocalObject:
    """An object in this process, with the interface of `RemoteObject`."""

    instance: object

    def call_method(self, name: str, *arguments):
        return getattr(self.instance, name)(*arguments)


@contextmanager
def start_remote_object(interpreter: str, class_name: str, *arguments) -> Iterator[RemoteObject]:
    """Construct `class_name`, given as "module:Class", on one core under `interpreter`."""
    environment = None if interpreter == sys.executable else build_environment()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with pin_to_one_core():
        process = subprocess.Popen([interpreter, __file__], env=environment, **pipes)
    with process:
        remote = RemoteObject(process)
        remote.call_method(class_name, *arguments)
        yield remote


def serve_requests() -> None:
    """The first request names a class, and the others its methods."""
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    class_name, arguments = pickle.load(sys.stdin.buffer)
    instance, result = pkgutil.resolve_name(class_name)(*arguments), None
    while True:
        pickle.dump(result, responses)
        responses.flush()
        if not sys.stdin.buffer.peek(1):
            return
        name, arguments = pickle.load(sys.stdin.buffer)
        result = getattr(instance, name)(*arguments)


if __name__ == "__main__":
    serve_requests()
