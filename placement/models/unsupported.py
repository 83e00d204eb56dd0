"""Refuses requests that need what this release does not do, so that none is half obeyed."""
