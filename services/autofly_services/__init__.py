"""The processes: sockets and life cycle around the `autofly` library."""
