# Three GPU models, from which jobs gain unequally.
family: mixed
nodes: [16, 128, 512, 1024]
seeds: [0, 1, 2]
