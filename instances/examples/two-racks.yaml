# Two racks of four 8-GPU nodes, joined by a thin uplink.
cluster:
  levels: [rack]
  nodes:
    - {name: "gpu[01-04]", resources: {gpu: 8, cpu: 96, memory: 1Ti}, gpu_model: H100, labels: {rack: a}}
    - {name: "gpu[05-08]", resources: {gpu: 8, cpu: 96, memory: 1Ti}, gpu_model: H100, labels: {rack: b}}
  network:
    gpu_gbps: 3600
    uplink_gbps: {node: 400, rack: 200}

jobs:
  # Sends a lot every step, so it gains most from having a rack to itself.
  - name: llm
    priority: 1
    roles: [{count: 4, resources: {gpu: 8, cpu: 64, memory: 512Gi}}]
    training: {pattern: ring, compute_s: 0.8, bytes_per_step: 14G}

  - name: vision
    priority: 1
    roles: [{count: 2, resources: {gpu: 8, cpu: 64, memory: 256Gi}}]
    training: {pattern: ring, compute_s: 0.2, bytes_per_step: 400M}

  # Half of one GPU.
  - name: notebook
    roles: [{resources: {gpu: 0.5, cpu: 4, memory: 32Gi}}]

  # Three nodes in one rack are more than is left, so it waits and is told why.
  - name: finetune
    within: rack
    roles: [{count: 3, resources: {gpu: 8, cpu: 64, memory: 512Gi}}]
