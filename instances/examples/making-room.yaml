# Four racks behind thin uplinks. An urgent job needs a whole rack, so one running job is evicted and another moves.
cluster:
  levels: [rack]
  nodes:
    - {name: "a[1-4]", resources: {gpu: 8}, labels: {rack: a}}
    - {name: "b[1-4]", resources: {gpu: 8}, labels: {rack: b}}
    - {name: "c[1-4]", resources: {gpu: 8}, labels: {rack: c}}
    - {name: "d[1-3]", resources: {gpu: 8}, labels: {rack: d}}
    - {name: d4, resources: {gpu: 8}, labels: {rack: d}, schedulable: false}
  network:
    gpu_gbps: 3600
    uplink_gbps: {node: 400, rack: 200}

jobs:
  - name: speech
    priority: 1
    roles: [{count: 3, resources: {gpu: 8}}]
    running: [{rank: 0, node: b1}, {rank: 1, node: b2}, {rank: 2, node: c1}]
    training: {compute_s: 0.4, bytes_per_step: 5G}
  - name: serving
    priority: 2
    roles: [{resources: {gpu: 6}}]
    running: [{rank: 0, node: d1}]
  - name: embeddings
    movable: true
    roles: [{resources: {gpu: 2}}]
    running: [{rank: 0, node: a1}]
  - name: sweep
    preemptible: true
    roles: [{count: 3, resources: {gpu: 8}}]
    running: [{rank: 0, node: a2}, {rank: 1, node: a3}, {rank: 2, node: a4}]

  - name: llm
    priority: 2
    within: rack
    roles: [{count: 4, resources: {gpu: 8}}]
    training: {compute_s: 0.8, bytes_per_step: 6G}
  - name: ranker
    priority: 1
    roles: [{count: 2, resources: {gpu: 8}}]
    training: {compute_s: 0.3, bytes_per_step: 200M}
  - name: diffusion
    priority: 1
    roles: [{count: 5, resources: {gpu: 8}}]
    training: {compute_s: 0.5, bytes_per_step: 3G}
  - name: finetune
    within: rack
    roles: [{count: 3, resources: {gpu: 8}}]
