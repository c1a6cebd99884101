"""Clients that check every reply. None connects again, so a server that restarts is noticed."""

import itertools
import socket
import threading

from processes import eventually


def memcached_exchange(token):
    return (f"set k{token % 64} 0 0 12\r\n{token:12}\r\nget k{token % 64}\r\n",
            f"STORED\r\nVALUE k{token % 64} 0 12\r\n{token:12}\r\nEND\r\n")


def redis_exchange(token):
    return f"SET k {token:012}\r\nGET k\r\n", f"+OK\r\n$12\r\n{token:012}\r\n"


def nginx_exchange(token):
    return f"GET /{token:012} HTTP/1.1\r\nHost: test\r\n\r\n", f"/{token:012}"


EXCHANGES = {"memcached": memcached_exchange, "redis": redis_exchange, "nginx": nginx_exchange}


class Load:
    """One connection that sends `depth` requests, checks their replies, pauses, and starts again.

    Use it in a `with` block. The block fails if any reply was wrong or missing.
    """

    def __init__(self, server, port, depth=1, pause=0.0):
        self.server, self.depth, self.pause = server, depth, pause
        self.connection = socket.create_connection(("127.0.0.1", port), timeout=240)
        self.replies = self.connection.makefile("rb")
        self.answered = 0
        self.failure = None
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.send_until_stopped, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, error, *_):
        self.stopping.set()
        if not error:
            self.thread.join()
            self.check()
        self.replies.close()
        self.connection.close()

    def check(self):
        if self.failure:
            raise AssertionError(f"after {self.answered} good replies of {self.server}: {self.failure!r}")

    def wait_for_replies(self):
        before = self.answered
        eventually(f"{self.server} answers", lambda: self.check() or self.answered > before + self.depth)

    def send_until_stopped(self):
        tokens = itertools.count()
        try:
            while not self.stopping.wait(self.pause):
                exchanges = [EXCHANGES[self.server](next(tokens)) for _ in range(self.depth)]
                self.connection.sendall("".join(request for request, _ in exchanges).encode())
                for _, expected in exchanges:
                    self.expect(expected.encode())
                    self.answered += 1
        except (OSError, ValueError) as error:
            self.failure = error

    def expect(self, expected):
        if self.server == "nginx":
            if (line := self.replies.readline()) != b"HTTP/1.1 200 OK\r\n":
                raise ValueError(f"the status line is {line}")
            while self.replies.readline().strip():
                pass
        if (reply := self.replies.read(len(expected))) != expected:
            raise ValueError(f"expected {expected}, but got {reply}")


def answers(server, port):
    """QEMU accepts a connection whether or not the guest does, so only a reply shows that a server is up."""
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=240) as connection:
            connection.sendall(EXCHANGES[server](0)[0].encode())
            return bool(connection.recv(1))
    except ConnectionError:
        return False


def fill_memcached(port, megabytes):
    """Returns how many of the megabytes it had stored when the connection broke."""
    value = bytes(1 << 18)
    with socket.create_connection(("127.0.0.1", port), timeout=240) as connection:
        replies = connection.makefile("rb")
        for key in range(4 * megabytes):
            try:
                connection.sendall(b"set big%d 0 0 %d\r\n%s\r\n" % (key, len(value), value))
                if not replies.readline():
                    return key // 4
            except ConnectionError:
                return key // 4
    return megabytes
