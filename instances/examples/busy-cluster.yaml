# A cluster in use: a running job, load that no job explains, a cordoned node and spot nodes.
cluster:
  levels: [spine, leaf]
  nodes:
    - {name: "a[1-3]", resources: {gpu: 8, cpu: 96}, labels: {spine: s1, leaf: l1}}
    - {name: a4, resources: {gpu: 8, cpu: 96}, labels: {spine: s1, leaf: l1}, schedulable: false}
    - {name: "b[1-3]", resources: {gpu: 8, cpu: 96}, labels: {spine: s1, leaf: l2}}
    - {name: b4, resources: {gpu: 8, cpu: 96}, labels: {spine: s1, leaf: l2}, used: {gpu: 2, cpu: 16}}
    - {name: "spot[1-2]", resources: {gpu: 8, cpu: 96}, labels: {spine: s2, leaf: l1}, taints: [spot]}

jobs:
  - name: serving
    roles: [{resources: {gpu: 4, cpu: 16}}]
    running: [{rank: 0, node: a1, gpus: [0, 1, 2, 3]}]

  # Each pair of workers shares a leaf, and the launcher stays under the same spine.
  - name: pipeline
    within: spine
    roles:
      - {name: launcher, resources: {cpu: 4}}
      - {name: worker, count: 4, resources: {gpu: 8, cpu: 64}, segments: [{size: 2, within: leaf}]}

  # May use the spot nodes, with no two replicas on one node.
  - name: sweep
    roles: [{count: 3, resources: {gpu: 4, cpu: 24}, tolerations: [spot], max_per: {node: 1}}]
