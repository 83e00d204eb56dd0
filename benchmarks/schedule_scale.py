"""Times `schedule` on 1,000 jobs and 1,024 nodes: `python -m benchmarks.schedule_scale`."""

from msgspec.structs import replace

from placement.bench.families.arrivals import generate_trace
from placement.models.request import Options
from placement.scheduling import schedule

if __name__ == "__main__":
    for family in "thin", "congested":
        request = generate_trace(family, 1024, 1000, 100).compressed(4).request
        for limit_s in 0, 5:
            answer = schedule(replace(request, options=Options(time_limit_s=limit_s)))
            print(
                f"{family:10} limit {limit_s} s: {answer.elapsed_s:.2f} s,",
                f"mean completion {answer.score.mean_completion_s:.0f} s, gap {answer.gap:.1%}",
            )
