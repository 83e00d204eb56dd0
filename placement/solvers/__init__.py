"""The solvers. Each offers its assignments and proofs to a `Run`."""
