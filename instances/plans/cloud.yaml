# A training pipeline whose data is stored in one cloud, while GPUs cost less in another. The prices are made up.
deadline_s: 36000
offers:
  - {cloud: aws, region: us-east-1, instance: m6i.8xlarge, cpus: 32, memory: 128Gi, price_per_hour: 1.5, spot_price_per_hour: 0.6}
  - {cloud: aws, region: us-east-1, instance: g4dn.xlarge, gpu_model: T4, cpus: 4, price_per_hour: 0.5}
  - {cloud: aws, region: us-east-1, instance: p4d.24xlarge, gpu_model: A100, gpus: 8, price_per_hour: 32, spot_price_per_hour: 19}
  - {cloud: gcp, region: us-central1, instance: n2-standard-32, cpus: 32, memory: 128Gi, price_per_hour: 1.6}
  - {cloud: gcp, region: us-central1, instance: a2-highgpu-8g, gpu_model: A100, gpus: 8, price_per_hour: 29, spot_price_per_hour: 11}
  - {cloud: gcp, region: us-central1, instance: a3-highgpu-8g, gpu_model: H100, gpus: 8, price_per_hour: 88, spot_price_per_hour: 27}
tasks:
  - name: prepare
    input: {cloud: aws, region: us-east-1, bytes: 2T}
    output_bytes: 150G
    spot: true
    spot_overhead: 0.1
    runs: [{cpus: 32, memory: 100Gi, nodes: 4, duration_s: 5400}]
  - name: train
    after: [prepare]
    output_bytes: 5G
    spot: true
    spot_overhead: 0.2
    runs:
      - {gpu_model: A100, gpus: 8, duration_s: 28800}
      - {gpu_model: H100, gpus: 8, duration_s: 12600}
  - name: evaluate
    after: [train]
    runs:
      - {gpu_model: T4, duration_s: 7200}
      - {gpu_model: A100, duration_s: 900}
