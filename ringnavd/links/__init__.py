"""Links to flight controllers. Each speaks its protocol, and `forwarding` decides what it sends."""
