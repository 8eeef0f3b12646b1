"""When yaw is fit to send, and which yaw. Time is an argument throughout: no thread, socket or clock."""
