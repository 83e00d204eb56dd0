"""Replays a trace under a policy: trace → floor → one decision at each event → checker → figures."""

from placement.models.history import Figures
from placement.simulation.policies import Policy
from placement.simulation.replaying import Conditions, replay

__all__ = ["Conditions", "Figures", "Policy", "replay"]
