"""Descriptions of switches and cables, reduced to the tree that a request needs."""
