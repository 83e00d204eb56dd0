"""Kubernetes objects as a request."""
