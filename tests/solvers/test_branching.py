import math
from unittest.mock import Mock

import numpy as np

from placement.solvers.budget import Budget
from placement.solvers.relaxation.branching import branch
from placement.solvers.relaxation.master import Solved


def test_a_jobs_last_option_is_never_banned():
    master = Mock(work=0, options=Mock(kind=np.array([0, 0]), kind_count=np.array([1])))
    master.shares.return_value = np.array([0, 0.5])
    root = Solved(1.0, np.zeros(0), np.zeros(0), banned=np.array([True, False]))
    assert branch(master, root, np.full(2, 100.0), Budget(math.inf), 1, lambda *_: False) is root
    master.optimise.assert_not_called()
