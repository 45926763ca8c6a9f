"""How a device is doing: its microphone, its heartbeat, the watchdog and `edge check`."""
