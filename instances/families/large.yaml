# A lightly loaded three-tier cluster: 12,500 nodes get 4,000 waiting gangs.
family: large
nodes: [1024, 12500]
seeds: [0]
