"""The live line: inspecting a camera's frames. Nothing here needs torch, Redis or a server."""
