"""The parts of `pd_ors` and `gadget`, which decide only where one slot of time ends and the next begins."""
