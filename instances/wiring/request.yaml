# placement import nvidia-smi instances/wiring/bridged.txt --cluster instances/wiring/request.yaml
cluster:
  nodes:
    - {name: gpu1, resources: {gpu: 8}, used: {gpu: 1}}
    - {name: gpu2, resources: {gpu: 8}, used: {gpu: 3}}
jobs:
  - {name: spread, roles: [{count: 2, resources: {gpu: 2}, max_per: {node: 1}}]}
  - {name: pair, roles: [{resources: {gpu: 2}}]}
