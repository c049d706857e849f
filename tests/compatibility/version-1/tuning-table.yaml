version: 1
communicators:
  - product: "atlas-800t-a2"
    servers: [4, 4]
    rows:
      - {op: allreduce, from: 768 KiB, to: 3145727 B, algorithm: "rhd", vendor: true}
      - {op: allreduce, from: 3 MiB, to: 12582911 B, algorithm: "weighted:50/50/100/100", vendor: true}
      - {op: allreduce, from: 12 MiB, to: 100663295 B, algorithm: "weighted:50/50/100/100"}
