# Seven models on 32 GPUs. `chat` is too large for one GPU, and `code` may be cut to share GPUs with it.
gpus: 32
gpu_memory: 80G
gpu_model: H100
max_group_gpus: 24
models:
  - {name: chat, memory: 140G, affinity: llm, parallel: [{gpus: 2, rps: 20}, {gpus: 4, rps: 36}]}
  - {name: code, memory: 68G, affinity: llm, rps: 22, parallel: [{gpus: 2, rps: 41}, {gpus: 4, rps: 74}]}
  - {name: summarise, memory: 26G, affinity: llm, rps: 50, parallel: [{gpus: 2, rps: 92}, {gpus: 4, rps: 160}]}
  - {name: embed, memory: 3G, rps: 2400}
  - {name: rank, memory: 9G, rps: 700}
  - {name: speech, memory: 12G, rps: 90}
  - {name: vision, memory: 20G, rps: 260}
streams:
  - {model: chat, name: chat-web, rps: 30}
  - {model: chat, name: chat-api, rps: 22}
  - {model: code, rps: 48}
  - {model: summarise, rps: 70}
  - {model: embed, rps: 3100}
  - {model: rank, rps: 800}
  - {model: speech, rps: 75}
  - {model: vision, rps: 300}
