# A full cluster of preemptible jobs, and urgent gangs.
family: full
nodes: [16, 128, 512]
seeds: [0, 1, 2]
