"""Which images to ask about, as pure functions of numpy arrays."""
