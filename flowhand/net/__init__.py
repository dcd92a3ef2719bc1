"""Everything that touches ZeroMQ or the wire format."""
