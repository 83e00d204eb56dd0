"""Chooses power settings. Jobs are admitted at their least draw, which admits the most, and then share what is left.

`knapsack` chooses under budgets, `tuning` puts a placement to it, `pooling` bounds what any placement could reach, and
`spreading` looks for placements that leave more power where it pays.
"""
