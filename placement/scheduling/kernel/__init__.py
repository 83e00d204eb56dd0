"""The compiled event engine. It places jobs through the solver's kernel, on the same state."""
