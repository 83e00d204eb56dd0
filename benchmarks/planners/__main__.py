"""`split` and `pipeline` beside their baselines: `python -m benchmarks.planners [KIND ...]`.

Each kind's module yields `cases()`: a label and a request. They need `PLACEMENT_DATA`.
"""

import math
import sys
import time
from pkgutil import resolve_name

import placement
from placement.models.plans.base import Plan
from placement.planning import warm_up


def _against_baselines(plan: Plan) -> str:
    valid = [(other.value, other.name) for other in plan.alternatives if other.valid and other.value is not None]
    if not valid:
        return "no baseline is valid"
    value, name = min(valid) if plan.sense == "min" else max(valid)
    low, high = sorted([value, plan.value])
    return f"{high / low if low else math.inf if high else 1:.2f}× {name}"


if __name__ == "__main__":
    warm_up()
    for kind in sys.argv[1:] or ["split", "pipeline"]:
        for label, request in resolve_name(f"benchmarks.planners.{kind}:cases")():
            began = time.process_time()
            plan = placement.plan(kind, request)
            print(
                f"{kind:8} {label:38} {plan.elapsed_s:5.2f} s, CPU {time.process_time() - began:5.2f} s,",
                f"{plan.objective} {plan.value:.4g}, gap {'none' if plan.gap is None else f'{plan.gap:.2%}'},",
                f"{plan.stopped_by}, {_against_baselines(plan)}",
                *(f"| {miss.target} {miss.achieved:.4g} for {miss.asked:.4g}" for miss in plan.missed[:1]),
                flush=True,
            )
