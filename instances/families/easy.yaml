# Ring jobs on a well-provisioned fabric, where any packing rule does well.
family: easy
nodes: [16, 128, 512, 1024]
seeds: [0, 1, 2]
