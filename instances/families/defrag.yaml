# A fragmented cluster of movable jobs, asked for whole nodes.
family: defrag
nodes: [16, 100]
seeds: [0, 1, 2]
