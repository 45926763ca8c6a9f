"""A private network of Linux namespaces, whose links can be cut. The machine's own network is not touched."""

import secrets
import subprocess
from contextlib import ExitStack

from tests.services import program
from tests.support import missing


class Network(ExitStack):
    """A switch. Leaving it removes every namespace, and with them the links."""

    def __enter__(self):
        self._prefix, self._hosts = f"listenpost-{secrets.token_hex(3)}", 0
        try:
            self.switch = self._namespace("switch")
            ip(self.switch, "link add switch up type bridge")
        except subprocess.CalledProcessError:
            self.close()
            missing("the right to make network namespaces")
        return self

    def add_host(self, name):
        self._hosts += 1
        # From the range set aside for documentation, which leads nowhere.
        host = Host(self, name, self._namespace(name), f"192.0.2.{self._hosts}")
        ip(self.switch, f"link add {name} up master switch type veth peer name wire netns {host.namespace}")
        for command in (f"address add {host.address}/24 dev wire", "link set wire up", "link set lo up"):
            ip(host.namespace, command)
        return host

    def _namespace(self, name):
        namespace = f"{self._prefix}-{name}"
        subprocess.run([program("ip"), "netns", "add", namespace], check=True)
        self.callback(subprocess.run, [program("ip"), "netns", "delete", namespace], check=True)
        return namespace


class Host:
    def __init__(self, network, name, namespace, address):
        self.name, self.namespace, self.address = name, namespace, address
        self.prefix = [program("ip"), "netns", "exec", namespace]
        self._switch = network.switch

    def cut(self):
        ip(self._switch, f"link set {self.name} down")

    def mend(self):
        ip(self._switch, f"link set {self.name} up")

    def drop_connections(self):
        """As after a long cut: what was on its way is gone, and the other end is not told. Says how many."""
        command = [
            *self.prefix,
            program("ss"),
            "--kill",
            "-Htn",
            "state",
            "established",
            "not",
            "dst",
            self.address,
        ]
        return len(subprocess.run(command, check=True, capture_output=True).stdout.splitlines())


def ip(namespace, command):
    subprocess.run([program("ip"), "-n", namespace, *command.split()], check=True)
