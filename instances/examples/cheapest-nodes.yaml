# Rented nodes: run everything for the least money an hour.
cluster:
  nodes:
    - {name: "big[1-2]", resources: {gpu: 8, cpu: 96}, cost_per_hour: 30}
    - {name: "small[1-4]", resources: {gpu: 2, cpu: 24}, cost_per_hour: 9}

jobs:
  - {name: train, roles: [{resources: {gpu: 4, cpu: 48}}]}
  - {name: evaluate, roles: [{count: 2, resources: {gpu: 2, cpu: 16}}]}
  - {name: serve, roles: [{count: 4, resources: {gpu: 0.5, cpu: 4}}]}

options: {objective: cost}
