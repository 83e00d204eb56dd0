# A running job, a large one, and an elastic one that takes whatever is free.
cluster:
  nodes: [{name: "gpu[1-4]", resources: {gpu: 8}}]
  network: {uplink_gbps: {node: 400}}
jobs:
  - name: evaluation
    roles: [{resources: {gpu: 8}}]
    running: [{rank: 0, node: gpu1}]
    duration_s: 900
    running_s: 300
  - name: pretraining
    roles: [{count: 4, resources: {gpu: 8}}]
    training: {compute_s: 0.5, bytes_per_step: 4G}
    steps: 10000
  - name: sweep
    roles: [{count: 1, max_count: 4, resources: {gpu: 8}}]
    training: {compute_s: 0.2, bytes_per_step: 1G}
    steps: 20000
    arrival_s: 60
    restart_s: 30
