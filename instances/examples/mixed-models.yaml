# One fast node and one slow one. The fast one goes to the job that gains most from it, not to the first in line.
cluster:
  nodes:
    - {name: new, resources: {gpu: 8}, gpu_model: H100}
    - {name: old, resources: {gpu: 8}, gpu_model: A100}

jobs:
  - name: recommender
    roles: [{resources: {gpu: 8}}]
    training: {compute_s: 0.3, bytes_per_step: 200M, speed: {H100: 1.2}}

  - name: transformer
    roles: [{resources: {gpu: 8}}]
    training: {compute_s: 0.9, bytes_per_step: 3G, speed: {H100: 2.6}}
