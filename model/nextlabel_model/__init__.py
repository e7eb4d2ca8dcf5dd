"""The learning: torch and numpy in, torch and numpy out."""
