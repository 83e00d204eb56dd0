"""The variables that say where jobs run: a shape and a domain for each job, and a count for each role and node."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from placement.problem import Problem
from placement.problem.arrays import Ints, starts
from placement.problem.assignment import NONE, Assignment
from placement.solvers.linear.rows import Program
from placement.solvers.linear.scope import Allowance, Scope


@dataclass(frozen=True)
class Counts:
    """How many of one role's tasks each of some nodes takes, in multiples of `unit`."""

    part: int
    first_task: int
    unit: int
    nodes: list[int]
    variables: range

    def by_node(self) -> Iterator[tuple[int, int]]:
        """Each node with its variable."""
        return zip(self.nodes, self.variables, strict=True)

    def by_domain(self, problem: Problem, level: int) -> dict[int, list[int]]:
        """The variables below each of a level's domains."""
        below: dict[int, list[int]] = {}
        for domain, variable in zip(problem.tree.domain_of[self.nodes, level].tolist(), self.variables, strict=True):
            below.setdefault(domain, []).append(variable)
        return below


@dataclass(frozen=True)
class Choice:
    """One shape of a job, inside one domain of its `within` level; or a running job as it is."""

    shape: int
    chosen: int
    roles: list[Counts]
    stays: bool = False


@dataclass(frozen=True)
class Candidate:
    """A job that might run afterwards, at one size. The choice to stay, if it has one, comes first."""

    job: int
    form: int
    started: int
    choices: list[Choice]

    @property
    def counts(self) -> list[Counts]:
        return [counts for choice in self.choices for counts in choice.roles]

    @property
    def stay(self) -> Choice | None:
        return self.choices[0] if self.choices[0].stays else None

    @property
    def new_counts(self) -> list[Counts]:
        """Those that place it anew, and so must obey its rules."""
        return [counts for choice in self.choices if not choice.stays for counts in choice.roles]

    def unheld_counts(self, problem: Problem) -> list[Counts]:
        return [counts for counts in self.new_counts if problem.shapes.part_pinned[counts.part] == NONE]


_Site = tuple[int, list[tuple[Ints, Ints]]]
"""A shape in one domain: for each role, the nodes that it may use there and the most units on each."""


def add_candidates(program: Program, scope: Scope, allowance: Allowance) -> list[Candidate]:
    """The scope's jobs, less those with a role that fits nowhere. The size is claimed before anything is built."""
    problem = scope.problem
    sizes = [(job, form) for job in scope.jobs.tolist() for form in scope.forms(job)]
    sites = {
        form: [site for shape in scope.shapes(form) for site in _sites(scope, shape, jobs, allowance)]
        for form, jobs in Counter(form for _, form in sizes).items()
    }
    candidates = []
    for job, form in sizes:
        allowance.claim(0)
        choices = _add_stay(program, problem, job, allowance)
        choices += [_add_choice(program, problem, job, site) for site in sites[form]]
        if choices:
            candidates.append(Candidate(job, form, program.variable(f"start_j{job}"), choices))
    return candidates


def _sites(scope: Scope, shape: int, jobs: int, allowance: Allowance) -> list[_Site]:
    shapes, tree = scope.problem.shapes, scope.problem.tree
    form, parts = shapes.shape_form[shape], shapes.role_part[shapes.roles(shape)].tolist()
    domain = tree.domain_of[scope.nodes, shapes.form_within[form] if shapes.form_tasks[form] > 1 and parts else 0]
    edges = np.append(np.flatnonzero(np.diff(domain, prepend=NONE)), len(domain))
    holds = np.ones(len(edges) - 1, np.bool_)
    for part in parts:
        holds &= np.diff(starts(scope.units(part))[edges]) * shapes.part_unit[part, -1] >= shapes.part_count[part]

    inside = np.repeat(holds, np.diff(edges))
    usable = sum(int(np.count_nonzero(scope.units(part)[inside])) for part in parts)
    allowance.claim(jobs * usable * (2 + len(scope.problem.nodes.resources)))
    sites = []
    for begin, end in zip(edges[:-1][holds].tolist(), edges[1:][holds].tolist(), strict=True):
        units = [scope.units(part)[begin:end] for part in parts]
        sites.append((shape, [(scope.nodes[begin:end][most > 0], most[most > 0]) for most in units]))
    return sites


def _add_stay(program: Program, problem: Problem, job: int, allowance: Allowance) -> list[Choice]:
    """Empty for a waiting job. Each variable's upper bound is what runs there now, so a whole gang reaches them all."""
    shapes, first = problem.shapes, problem.jobs.task_start.item(job)
    shape = shapes.form_shapes.item(problem.jobs.job_form[job])
    if not shapes.shape_stays[shape]:
        return []
    offered = []
    for role in shapes.roles(shape):
        hosts = problem.homes.home_node[first + shapes.role_offset[role] :][: shapes.part_count[shapes.role_part[role]]]
        nodes, tasks = np.unique(hosts, return_counts=True)
        allowance.claim(len(nodes) * (2 + len(problem.nodes.resources)))
        offered.append((nodes, tasks))
    return [_add_choice(program, problem, job, (shape, offered))]


def _add_choice(program: Program, problem: Problem, job: int, site: _Site) -> Choice:
    shapes, (shape, offered) = problem.shapes, site
    stays = bool(shapes.shape_stays[shape])
    offsets = sorted(shapes.role_offset[shapes.roles(shape)].tolist())
    roles = []
    for role, (nodes, most) in zip(shapes.roles(shape), offered, strict=True):
        part, offset = shapes.role_part.item(role), shapes.role_offset.item(role)
        variables, name = (
            program.variables("tasks", most),
            f"{'stay' if stays else 'tasks'}_j{job}_r{offsets.index(offset)}_n",
        )
        program.variable_names[variables.start :] = [f"{name}{n}" for n in problem.tree.listed_as[nodes].tolist()]
        first_task = problem.jobs.task_start.item(job) + offset
        unit = 1 if stays else shapes.part_unit.item(part, -1)
        roles.append(Counts(part, first_task, unit, nodes.tolist(), variables))
    return Choice(shape, program.variable(f"choice_j{job}"), roles, stays)


def describe(problem: Problem, candidate: Candidate, assignment: Assignment) -> dict[int, int]:
    """The values of a job's variables in an assignment."""
    shape = assignment.job_shape[candidate.job]
    placed = int(shape != NONE and problem.shapes.shape_form[shape] == candidate.form)
    values = {candidate.started: placed}
    for choice in candidate.choices:
        found: dict[int, int] = {}
        chosen = placed * (choice.stays == problem.shapes.shape_stays.item(assignment.job_shape[candidate.job]))
        for counts in choice.roles:
            hosts = assignment.task_node[counts.first_task :][: problem.shapes.part_count[counts.part] * placed]
            tasks = dict.fromkeys(counts.nodes, 0)
            for node in hosts.tolist():
                tasks[node] = tasks.get(node, 0) + 1
            chosen &= len(tasks) == len(counts.nodes)
            found.update((variable, tasks[node] // counts.unit) for node, variable in counts.by_node())
        values.update(found if chosen else dict.fromkeys(found, 0))
        values[choice.chosen] = chosen
    return values


def read_choice(problem: Problem, candidate: Candidate, values: Sequence[int], assignment: Assignment) -> list[Counts]:
    """Writes a job's shape and nodes, ranks in tree order, and returns the roles that it places anew."""
    for choice in candidate.choices:
        if values[choice.chosen]:
            assignment.job_shape[candidate.job] = choice.shape
            if choice.stays:
                own = slice(*problem.jobs.task_start[candidate.job : candidate.job + 2])
                assignment.task_node[own] = problem.homes.home_node[own]
                assignment.task_device[own] = problem.homes.home_device[own]
                return []
            for counts in choice.roles:
                hosts = np.repeat(counts.nodes, [values[variable] * counts.unit for variable in counts.variables])
                tasks = slice(counts.first_task, counts.first_task + len(hosts))
                assignment.task_node[tasks], assignment.task_device[tasks] = hosts, NONE
            return choice.roles
    return []
