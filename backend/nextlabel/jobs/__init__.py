"""The work that RQ runs."""
