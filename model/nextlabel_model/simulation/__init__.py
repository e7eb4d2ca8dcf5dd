"""Replaying the loop on labelled data, to measure how many labels a strategy saves."""
