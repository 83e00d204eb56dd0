# Two fine-tuning jobs read from one object store, whose GPUs can run frozen layers next to the data.
name: finetune
objective: throughput
tiers:
  - {name: storage, speed: 0.25, memory: 600M, gbps: 2, resources: {gpu: 1}}
  - {name: compute, devices: 2, resources: {gpu: 1, cpu: 8}}
layers:
  - {name: images, output_bytes: 150M}
  - {name: stem, time_s: 0.02, output_bytes: 100M, memory: 10M}
  - {name: wide, time_s: 0.03, output_bytes: 10M, memory: 80M, after: [stem]}
  - {name: narrow, time_s: 0.01, output_bytes: 40M, memory: 20M, after: [stem]}
  - {name: join, time_s: 0.06, output_bytes: 25M, memory: 300M, after: [wide, narrow]}
  - {name: head, time_s: 0.05, backward_s: 0.1, memory: 400M}
workloads:
  - {name: birds, rate_per_s: 2, trains_from: head}
  - {name: cars, rate_per_s: 1, trains_from: join}
