"""An MQTT client as both the agent and the server want it."""

import socket
import ssl

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

# At least twice the time that a slow link takes over one packet, or it would reconnect for ever.
KEEPALIVE_S = 120


def new_client(username: str, password: str, tls: ssl.SSLContext | None = None) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id=username, clean_session=True)
    client.username_pw_set(username, password)
    if tls:
        client.tls_set_context(tls)
    client.on_socket_open = _send_at_once
    return client


def close_client(client: Client) -> None:
    """Two of its sockets close only when it is freed, which callbacks that point back would put off."""
    client.disconnect()
    client.on_connect = client.on_subscribe = client.on_message = None


def pinned_context(certificate: str) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=certificate)
    # The pin already names the server; and a device that boots in 1970 must still get through.
    context.check_hostname = False
    context.verify_flags |= 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME
    return context


def _send_at_once(client: Client, userdata: object, connection: object) -> None:
    # Pulls wait for each chunk, and Nagle's delay would slow them twentyfold.
    assert isinstance(connection, socket.socket)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
