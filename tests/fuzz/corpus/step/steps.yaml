version: 1
ranks: 16
groups:
  tensor: consecutive:8
  data: strided:8
steps:
  - repeat: 4
    steps:
      - {compute: 3ms}
      - {name: layer, op: allreduce, bytes: 32MiB, dtype: bf16, group: tensor}
      - {op: allreduce, bytes: 48MiB, dtype: bf16, group: data, stream: gradients, after: layer}
