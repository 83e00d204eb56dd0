# Gangs too large for the room in any leaf, on thin shared links.
family: congested
nodes: [16, 128, 512, 1024]
seeds: [0, 1, 2]
