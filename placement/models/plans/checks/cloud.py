"""Checks a `cloud` plan."""

from collections.abc import Iterator

from placement.models.plans.checks import exceeds, misstated
from placement.models.plans.cloud import CloudChoice, CloudOffer, CloudPlan, CloudRequest, CloudRun, Egress, StoredInput
from placement.models.quantities import thousandths
from placement.models.request import Quantity


def faults(request: CloudRequest, plan: CloudPlan) -> Iterator[str]:
    names = [task.name for task in request.tasks]
    if [choice.task for choice in plan.tasks] != names or [job.name for job in plan.jobs] != names:
        yield "not every task has one choice and one job"
        return
    chosen = {task.name: (task, choice) for task, choice in zip(request.tasks, plan.tasks, strict=True)}
    egress_cost = 0.0
    for task, choice in chosen.values():
        offer, run = request.offers[choice.offer], task.runs[choice.run]
        shown = choice.cloud, choice.region, choice.zone, choice.instance
        if shown != (offer.cloud, offer.region, offer.zone, offer.instance) or not _suits(offer, run):
            yield f"{task.name} is on an offer that does not suit it"
        price = offer.spot_price_per_hour if choice.spot else offer.price_per_hour
        if price is None or (choice.spot and not task.spot):
            yield f"{task.name} pays a price that is not open to it"
            return
        arrivals = [_moved(request.egress, task.input, choice, task.input.bytes, 0)] if task.input else []
        for name in set(task.after):
            earlier, there = chosen[name]
            arrivals.append(_moved(request.egress, there, choice, earlier.output_bytes, there.finish_s))
        fetched = sum(cost for _, cost in arrivals)
        egress_cost += fetched
        seconds = run.duration_s * (1 + task.spot_overhead * choice.spot)
        yield from misstated(f"the start of {task.name}", choice.start_s, max((at for at, _ in arrivals), default=0))
        yield from misstated(f"the finish of {task.name}", choice.finish_s, choice.start_s + seconds)
        yield from misstated(f"the cost of {task.name}", choice.cost, fetched + price * run.nodes * seconds / 3600)

    yield from misstated("cost", plan.cost, sum(choice.cost for choice in plan.tasks))
    yield from misstated("egress_cost", plan.egress_cost, egress_cost)
    yield from misstated("time_s", plan.time_s, max(choice.finish_s for choice in plan.tasks))
    yield from misstated("the value", plan.value, plan.cost if plan.objective == "cost" else plan.time_s)
    if exceeds(plan.time_s, request.deadline_s) and [miss.achieved for miss in plan.missed] != [plan.time_s]:
        yield "the deadline is missed, and the plan does not say so"


def _suits(offer: CloudOffer, run: CloudRun) -> bool:
    named = [
        (getattr(run, field), getattr(offer, field) or "") for field in ("gpu_model", "cloud", "region", "instance")
    ]
    has, needs = (bool(each.gpu_model) if each.gpus is None else each.gpus for each in (offer, run))
    return (
        all(wanted is None or wanted.casefold() == found.casefold() for wanted, found in named)
        and has >= needs
        and offer.cpus >= run.cpus
        and thousandths(offer.memory) >= thousandths(run.memory)
    )


def _moved(
    egress: Egress, source: StoredInput | CloudChoice, destination: CloudChoice, size: Quantity, sent_s: float
) -> tuple[float, float]:
    """When it arrives, and what it costs."""
    here, there = ((end.cloud.casefold(), f"{end.cloud}/{end.region}".casefold()) for end in (source, destination))
    if here == there:
        return sent_s, 0.0
    rate = egress.between_regions if here[0] == there[0] else egress.between_clouds
    for route in egress.routes:
        arrives = route.destination.casefold() in there if route.destination else here[0] != there[0]
        if arrives and route.source.casefold() in here:
            rate = route
            break
    gigabytes = thousandths(size) / 1e12
    return sent_s + 8 * gigabytes / rate.gbps, gigabytes * rate.price_per_gb
