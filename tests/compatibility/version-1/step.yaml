version: 1
ranks: 8
groups:
  tensor0: {ranks: "0-7", layout: "strided:1:2"}
  data0: {ranks: "0-7", layout: "strided:2:4"}
steps:
  - &forward0
    repeat: 2
    name: forward on stage 0
    steps:
      - {compute: 24.159us, group: tensor0}
      - {op: allreduce, bytes: 1048576, dtype: bf16, group: tensor0}
      - {compute: 64.425us, group: tensor0}
      - {op: allreduce, bytes: 1048576, dtype: bf16, group: tensor0}
  - &backward0
    repeat: 2
    name: backward on stage 0
    steps:
      - {compute: 128.849us, group: tensor0}
      - {op: allreduce, bytes: 1048576, dtype: bf16, group: tensor0}
      - {compute: 48.318us, group: tensor0}
      - {op: allreduce, bytes: 1048576, dtype: bf16, group: tensor0}
  - *forward0
  - &last-backward0
    repeat: 2
    steps:
      - {compute: 128.849us, group: tensor0}
      - {op: allreduce, bytes: 1048576, dtype: bf16, group: tensor0}
      - {compute: 48.318us, group: tensor0}
      - {op: allreduce, bytes: 1048576, dtype: bf16, group: tensor0, name: backward on stage 0}
      - {op: allreduce, bytes: 16777216, dtype: bf16, group: data0, stream: gradients, after: backward on stage 0}
