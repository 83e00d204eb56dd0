"""Requests and answers: their types, their validation and the checker."""
