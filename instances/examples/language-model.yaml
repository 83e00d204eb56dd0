# Two jobs described by model and layout alone. The solver lays out their ranks so that gradients stay under one leaf.
cluster:
  levels: [leaf]
  nodes:
    - {name: "gpu[01-08]", resources: {gpu: 8}, gpu_model: H100, labels: {leaf: a}}
    - {name: "gpu[09-16]", resources: {gpu: 8}, gpu_model: H100, labels: {leaf: b}}
    - {name: "gpu[17-20]", resources: {gpu: 8}, gpu_model: H100, labels: {leaf: c}}
  network: {system: dgx-h100, uplink_gbps: {leaf: 3200}}
jobs:
  - name: dense
    roles: [{count: 16, resources: {gpu: 8}}]
    training:
      model: llama3-70b
      batch_tokens: 1048576
      axes: [{name: tensor, size: 8}, {name: pipeline, size: 2}, {name: data, size: 8}]
  - name: sparse
    roles: [{count: 4, resources: {gpu: 8}}]
    training:
      model: mixtral-8x7b
      batch_tokens: 524288
      axes: [{name: expert, size: 8}, {name: data, size: 4}]
