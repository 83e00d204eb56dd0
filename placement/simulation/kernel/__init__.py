"""The compiled inner loop of the flow simulation."""
