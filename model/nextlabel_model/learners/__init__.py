"""The two speeds of learning, behind one interface."""
