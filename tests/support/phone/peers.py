"""Small servers for the private network: `cable PORT TO_PORT BYTES`, or `unauthorised|tls|silent PORT`."""

import contextlib
import socket
import struct
import sys
import threading


def packet(command, first, data=b""):
    code = int.from_bytes(command, "little")
    return struct.pack("<6I", code, first, 0, len(data), sum(data), code ^ 0xFFFFFFFF) + data


def scripted(client, kind):
    """What adbd's Linux build cannot do. An unauthorised phone rejects each signature, and its owner never answers."""
    stream = client.makefile("rb")
    while len(header := stream.read(24)) == 24:
        command, first, _, length = struct.unpack("<4s3I", header[:16])
        stream.read(length)
        if kind == "tls" and command == b"CNXN":
            client.sendall(packet(b"STLS", 0x01000000))
        if kind == "unauthorised" and (command, first) != (b"AUTH", 3):
            client.sendall(packet(b"AUTH", 1, bytes(20)))


def cable(client, to_port, limit):
    """Passes bytes both ways, and is pulled once `limit` have gone to the phone."""

    def pump(source, sink, left):
        with contextlib.suppress(OSError):
            while left > 0 and (data := source.recv(1 << 16)):
                sink.sendall(data)
                left -= len(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    phone = socket.create_connection(("127.0.0.1", int(to_port)))
    for end in (client, phone):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=pump, args=(phone, client, float("inf"))).start()
    pump(client, phone, float(limit))


if __name__ == "__main__":
    kind, port, *rest = sys.argv[1:]
    server = socket.create_server(("127.0.0.1", int(port)))
    while True:
        target, arguments = (cable, rest) if kind == "cable" else (scripted, [kind])
        threading.Thread(target=target, args=(server.accept()[0], *arguments)).start()
