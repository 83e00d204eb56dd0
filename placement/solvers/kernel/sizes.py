"""The size that a job has in hand."""

from placement.solvers.kernel.compiling import leaf
from placement.solvers.kernel.state import State


@leaf
def resize(s: State, job: int, form: int) -> None:
    """For a job that is not placed."""
    if s.job_form[job] != form:
        s.job_profile[job] += s.job_profile_step[job] * (form - s.job_form[job])
        s.job_form[job], s.job_worth[job] = form, s.job_weight[job] * s.form_gpus[form]
