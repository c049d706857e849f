ranks: 4
algo: stock
buffsize: 64MiB
measured: 2ms
compute_range: [0.9, 1.25]
groups:
  pairs: {members: [[3, 0], 1-2], kind: data}
  one: {ranks: [3, 0]}
steps:
  - {compute: [1ms, 2ms, 3us, 0], group: pairs, name: [a, b]}
  - {idle: 5us}
  - {op: alltoallv, counts: [1 2, 3 4], group: pairs, after: [a, b], stream: side, head_start: 3us}
  - {op: batch_sendrecv, messages: [[0, 1, 5000], [2, 0, 1]], engine: aicpu}
  - {op: reduce_scatter, bytes: 1MiB, group: one, calls: 3, at_once: pairs}
