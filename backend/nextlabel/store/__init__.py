"""What nextlabel keeps in its data directory."""
