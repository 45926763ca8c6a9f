"""What devices and the server agree on: records, the card, the wire format and signatures."""
