# A research cluster fragmented by departures, with more demand than room.
family: churn
nodes: [16, 128, 512, 1024]
seeds: [0, 1, 2]
