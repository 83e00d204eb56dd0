"""Amounts, roles and rules as a person would say them."""

from placement.models.request import Job
from placement.models.resolved import GPU, WHOLE, Gang, RoleNeeds, Selection, Sharing
from placement.models.wording import counted, number

_BINARY_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20))


def amount(resource: str, thousandths: float) -> str:
    value = thousandths / WHOLE
    if resource == GPU:
        return counted(value, "GPU")
    for suffix, size in _BINARY_UNITS:
        if value >= size:
            return f"{number(value / size)}{suffix} {resource}"
    return f"{number(value)} {resource}"


def describe_role(role: RoleNeeds, named: bool, levels: list[str]) -> str:
    tasks = counted(role.count, f"{role.name} task" if named else "task")
    amounts = {name: amount(name, each) for name, each in role.amounts.items()}
    if role.sharing:
        amounts[GPU] = _describe_sharing(amounts[GPU], role.sharing)
    needs = " + ".join(amounts.values()) or "no resources"
    rules = [f"each {size} in one {levels[level]}" for size, level in role.segments]
    rules += [f"each {role.nvlink_unit} in one NVLink domain"] if role.nvlink_unit > 1 else []
    rules += [f"neighbouring stages never in one {levels[role.stages.level]}"] if role.stages else []
    rules += [f"at most {most} per {levels[level]}" for level, most in role.max_per.items()]
    return f"{tasks} of {needs}" + (f" ({', '.join(rules)})" if rules else "")


def _describe_sharing(gpus: str, sharing: Sharing) -> str:
    if sharing.mig:
        return f"MIG {sharing.mig}"
    memory = f" with {amount('of GPU memory', WHOLE * sharing.memory)}" if sharing.memory else ""
    return gpus + memory + ", guaranteed" * sharing.guaranteed


def describe_rules(gang: Gang, job: Job, levels: list[str]) -> str:
    rules = _describe_within(gang, job, levels)
    if job.together is not None:
        rules += f", in one {job.together.level} with group {job.together.group}"
    if job.apart is not None:
        rules += f", sharing no {job.apart.level} with group {job.apart.group}"
    if gang.neighbours.max_on is not None:
        rules += f", with at most {gang.neighbours.max_on[1]} on {describe_selection(gang.neighbours.max_on[0])}"
    if job.exclusive is not None:
        rules += f", with each {job.exclusive} to itself"
    return rules


def describe_selection(selector: Selection) -> str:
    return "nodes with " + " and ".join(f"{key} {' or '.join(sorted(values))}" for key, values in selector)


def describe_bar(rule: str, group: str, level: str, owner: bool) -> str:
    """What keeps a job off a node. `owner` says that the job itself asks for exclusive use at this level."""
    if rule == "exclusive":
        return f"other jobs in the {level}" if owner else f"another job's exclusive use of the {level}"
    return f"group {group} in {'the' if rule == 'apart' else 'another'} {level}"


def _describe_within(gang: Gang, job: Job, levels: list[str]) -> str:
    if gang.within is None or (job.together is not None and job.together.level == levels[gang.within]):
        return ""
    level = levels[gang.within]
    if job.prefer is not None and job.within != level:
        return f", all in one {level} until it has waited {number(job.prefer.wait_s)} s"
    return f", all in one {level}"
