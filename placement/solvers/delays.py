"""The part of a job's transfer that no placement avoids."""

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Floats, Ints
from placement.problem.assignment import NONE
from placement.problem.jobs import PARAMETER_SERVER, RING


def least_delay_s(problem: Problem, profile: Ints | int, form: Ints | int) -> Floats:
    """With no uplink in the way but one that cannot be avoided, less what computing hides."""
    jobs, devices, gpu_s_per_byte = problem.jobs, problem.shapes.form_devices[form], problem.tree.gpu_s_per_byte
    pattern, reserved_s = jobs.profile_pattern[profile], jobs.profile_reserved_s[profile]
    sends = np.where(pattern == PARAMETER_SERVER, 2, (1 + (pattern == RING)) * (devices - 1) / devices)
    routes, route = problem.routes, problem.routes.profile_route[profile]
    sends = np.where(route == NONE, sends, np.append(routes.route_inside, 0)[route])
    inside_s = sends * jobs.profile_bytes[profile] * gpu_s_per_byte
    contending_s = np.maximum(inside_s, routes.profile_floor_s[profile])
    with_reservation_s = np.minimum(inside_s, reserved_s) if gpu_s_per_byte else reserved_s
    delay_s: Floats = jobs.profile_exposed[profile] * np.where(reserved_s < 0, contending_s, with_reservation_s)
    return delay_s
