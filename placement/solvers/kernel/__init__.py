"""The compiled core: one mutable `State`, and numba functions over it. Python reaches it through `Board`."""
