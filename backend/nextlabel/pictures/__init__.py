"""Thumbnails, contact sheets, and what all charts share."""
