# Queues with quotas and limits, and more waiting than fits.
family: teams
nodes: [128, 1024]
seeds: [0, 1, 2]
