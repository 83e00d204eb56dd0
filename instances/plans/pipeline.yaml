# Most samples leave a classifier early. The late layers then run on merged batches, and need fewer GPUs.
name: classify
objective: cost
rate_per_s: 200
max_latency_s: 0.15
gbps: 50
gpus:
  - {model: A100, speed: 2, memory: 40G, cost_per_hour: 3, count: 4}
  - {model: T4, speed: 0.6, memory: 16G, cost_per_hour: 0.5}
layers:
  - {name: embed, time_s: 0.004, output_bytes: 12M, memory: 1G}
  - {name: block1, time_s: 0.016, output_bytes: 12M, memory: 4G, exit_share: 0.5}
  - {name: block2, time_s: 0.03, output_bytes: 12M, memory: 8G, exit_share: 0.6}
  - {name: block3, time_s: 0.06, output_bytes: 12M, memory: 14G}
  - {name: head, time_s: 0.002, memory: 1G}
pools:
  - {name: host, cores: 32}
  - {name: pcie, gbps: 128}
feeders:
  - {name: decode, pool: host, core_s: 0.08}
  - {name: tokenise, pool: host, core_s: 0.02, fixed_s: 0.001}
  - {name: copy, pool: pcie, sent_bytes: 20M}
