"""The service between Label Studio and the learning."""
