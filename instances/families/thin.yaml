# Thin shared uplinks. The whole queue fits, so goodput decides.
family: thin
nodes: [16, 128, 512, 1024]
seeds: [0, 1, 2]
