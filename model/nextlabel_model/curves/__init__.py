"""From a scanned well log's masks to its curves."""
