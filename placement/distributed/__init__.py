"""Work on several processes or machines: a pool that runs independent tasks, and one solve split over it."""

from placement.distributed.opening import open_pool
from placement.distributed.pool import Pool, WorkerLostError
from placement.distributed.splitting import Split, solve_split

__all__ = ["Pool", "Split", "WorkerLostError", "open_pool", "solve_split"]
