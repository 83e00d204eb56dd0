"""The published schedulers, one to a module."""
