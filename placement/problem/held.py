"""Tables of the ranks that stay where they are while the rest of their job is placed."""

import numpy as np

from placement.models.resolved import LOST, RoleNeeds
from placement.problem.arrays import Ints
from placement.problem.assignment import NONE
from placement.problem.tree import Tree


class HeldRanks:
    """A role is known by the identity of its `held`, which all its runs share and no other role does."""

    def __init__(self, tree: Tree, node_model: Ints) -> None:
        self._tree, self._node_model = tree, node_model
        self._models: dict[int, set[int]] = {}
        self._starts: dict[int, int] = {}
        self._rows: dict[tuple[int, ...], int] = {}
        self.nodes: list[int] = []
        self.crowds: list[Ints] = []

    def start(self, role: RoleNeeds) -> int:
        """Where the role's ranks begin in `nodes`."""
        if id(role.held) not in self._starts:
            self._starts[id(role.held)] = len(self.nodes)
            self.nodes += [NONE if node == LOST else self._tree.position.item(node) for node in role.held]
        return self._starts[id(role.held)]

    def models(self, role: RoleNeeds) -> set[int]:
        """Those of the nodes of its held ranks."""
        if id(role.held) not in self._models:
            hosts = (self._tree.position.item(node) for node in role.held if node != LOST)
            self._models[id(role.held)] = set(map(self._node_model.item, hosts))
        return self._models[id(role.held)]

    def crowd_row(self, roles: list[RoleNeeds], *, fixed: bool = False, lent: int = 0) -> int:
        """The row of `crowds` that counts the roles' held tasks by domain, but for the last `lent`.

        The search adds none to a `fixed` row.
        """
        key = (fixed, *(id(role.held) for role in roles))
        if key not in self._rows:
            self._rows[key] = len(self.crowds)
            nodes = [node for role in roles for node in role.held]
            hosts = self._tree.position[[node for node in nodes[: len(nodes) - lent] if node != LOST]]
            self.crowds.append(np.bincount(self._tree.domain_of[hosts].ravel(), minlength=len(self._tree.parent)))
        return self._rows[key]
