# Gangs cut from a perfect packing: the optimum admits them all.
family: perfect
nodes: [16, 128, 512, 1024]
seeds: [0, 1, 2]
