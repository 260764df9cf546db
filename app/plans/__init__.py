"""Plan files: what they may hold, and the events that record them."""
