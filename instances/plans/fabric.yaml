# One step of a recommendation model on 16 servers with four ports each: embeddings are exchanged, and dense layers reduced.
servers: 16
degree: 4
link_gbps: 100
steps:
  - {name: lookup, kind: compute, duration_s: 0.01}
  - {name: embeddings, kind: all_to_all, bytes: 400M, after: [lookup]}
  - {name: bottom, kind: compute, duration_s: 0.02}
  - {name: top, kind: compute, duration_s: 0.05, after: [embeddings, bottom]}
  - {name: top-gradients, kind: all_reduce, bytes: 1G, after: [top]}
  - {name: embedding-gradients, kind: all_to_all, bytes: 400M, after: [top]}
  - {name: bottom-backward, kind: compute, duration_s: 0.04, after: [top]}
  - {name: bottom-gradients, kind: all_reduce, bytes: 300M, after: [bottom-backward]}
  - {name: update, kind: compute, duration_s: 0.03, after: [embedding-gradients]}
