"""One attempt by a rule to place one gang."""

from collections import Counter
from collections.abc import Sequence

from placement.models.answer import ProposedTask
from placement.models.resolved import GPU, Gang, RoleNeeds
from placement.peers.room import Mask, Room
from placement.peers.tree import Tree


class Claim:
    """Takes room task by task, and gives it all back if the gang cannot be completed."""

    def __init__(self, room: Room, tree: Tree, gang: Gang, gpu_model: str | None) -> None:
        self.gang = gang
        self.tree = tree
        self._room = room
        self._gpu_model = gpu_model
        self._taken: dict[str, list[tuple[int, list[int]]]] = {role.name: [] for role in gang.roles}
        self._first_node: int | None = None

    def roles(self) -> list[RoleNeeds]:
        """The most demanding first, which is how a careful user would list them."""
        return sorted(self.gang.roles, key=lambda role: -role.count * role.amounts.get(GPU, 0))

    def allowed(self, role: RoleNeeds) -> Mask:
        """The role's nodes of the chosen GPU model. Once a task is placed, only those in its `within` domain."""
        allowed = self._room.eligible(role)
        if self._gpu_model is not None and GPU in role.amounts:
            allowed = allowed & self._room.of_model[self._gpu_model]
        if self.gang.within is not None and self._first_node is not None:
            domains = self.tree.domain_of[self.gang.within]
            allowed = allowed & (domains == domains[self._first_node])
        return allowed

    def take(self, role: RoleNeeds, node: int, devices: list[int] | None = None) -> None:
        if devices is None:
            devices = self._room.tightest_devices(node, role)
        self._room.take(node, role, devices)
        self._taken[role.name].append((node, devices))
        if self._first_node is None:
            self._first_node = node

    def obeys(self, role: RoleNeeds, nodes: Sequence[int]) -> bool:
        """Whether all of a role's tasks, ranked in tree order on these nodes, keep the job's topology rules."""
        if len(nodes) != role.count:
            return False
        if role.count == 1:
            return True
        domains = self.tree.domain_of[:, sorted(nodes, key=self._position)]
        runs = role.segments if self.gang.within is None else [*role.segments, (role.count, self.gang.within)]
        return all((domains[level, ::size] == domains[level, size - 1 :: size]).all() for size, level in runs) and all(
            max(Counter(domains[level].tolist()).values()) <= most for level, most in role.max_per.items()
        )

    def settle(self) -> list[ProposedTask] | None:
        """The gang's tasks if it is whole and valid. Otherwise its room is given back."""
        if all(self.obeys(role, [node for node, _ in self._taken[role.name]]) for role in self.gang.roles):
            names = self._room.resolved.fleet.names
            return [
                ProposedTask(role=role, rank=rank, node=names[node], gpus=devices)
                for role, taken in self._taken.items()
                for rank, (node, devices) in enumerate(sorted(taken, key=lambda task: self._position(task[0])))
            ]
        for role in self.gang.roles:
            for node, devices in self._taken[role.name]:
                self._room.release(node, role, devices)
        return None

    def _position(self, node: int) -> int:
        return int(self.tree.domain_of[-1, node])
