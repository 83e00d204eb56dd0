# One urgent job for 35% of a cluster without a free GPU.
family: giant
nodes: [128, 2000]
seeds: [0, 1, 2]
