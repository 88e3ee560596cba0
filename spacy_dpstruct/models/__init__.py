"""Thinc layers around torch modules. Each is imported through its entry point, when a config names it."""
