"""The largest input that is accepted. Each limit lies above real use, and is checked before memory is spent on it."""

from placement.models.errors import TooLargeError

MAX_NODES = 500_000
MAX_GPUS = 4_000_000
MAX_GPUS_PER_NODE = 1024
MAX_WIRED_GPUS = 16
MAX_WIRED_NICS = 64
MAX_WIRINGS = 64
MAX_GPU_KINDS = 256
MAX_GPU_MEMORY = 2**42
MAX_WORKLOADS = 1000
MAX_PAIR_TABLE = 4_000_000
MAX_SLOWDOWNS = 1_000_000
MAX_MIG_START = 7
MAX_JOBS = 1_000_000
MAX_TASKS = 2_000_000
MAX_ROLES = 256
MAX_SEGMENTS = 16
MAX_SIZES = 2048
MAX_SIZES_IN_ALL = 200_000
MAX_HOPS = 20_000_000
MAX_MEASUREMENTS = 100_000
MAX_MEASURED_GPUS = 200_000
MAX_LEVELS = 8
MAX_QUEUES = 10_000
MAX_QUEUE_DEPTH = 16
MAX_GROUP_DOMAINS = 20_000_000
MAX_RESOURCE_NAMES = 64
MAX_NAME_LENGTH = 512
MAX_HOST_LIST_LENGTH = 100_000
MAX_THREADS = 64
MAX_TIME_LIMIT_S = 3600
MIN_SLOT_S, MAX_SLOT_S = 1e-6, 1e9
MAX_SLOT_NUMBER = 10**12
MAX_SLOTS_AHEAD = 1000
MAX_NESTING = 32
MAX_WARNINGS = 20
MAX_VIOLATIONS = 100
MAX_INTEGER = 2**63 - 1
MAX_QUANTITY = 9 * 10**15
"""In thousandths, this still fits a 64-bit integer."""


def require_at_most(limit: int, found: int, what: str, path: str) -> None:
    """Raise `TooLargeError` if more than `limit` of `what` were found."""
    if found > limit:
        raise TooLargeError(path, f"{found:,} {what} are more than the limit", f"Use at most {limit:,}", found)
