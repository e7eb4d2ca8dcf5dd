"""The HTTP side of Label Studio's ML protocol."""
