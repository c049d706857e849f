# Written by `plait calibrate`.
version: 1
product: atlas-800t-a2
servers: 1
device:
  copy: {value: 446.8 GB/s, basis: fitted, spread: 1.50, source: "aiconfigurator: 220 rows"}
engines:
  host:
    issue: {value: 0.6013 us, basis: fitted, spread: 1.10, source: "aiconfigurator: 220 rows"}
    launch: {value: 37.08 us, basis: fitted, spread: 1.09, source: "aiconfigurator: 220 rows"}
    signal: {value: 2.839 us, basis: fitted, spread: 1.14, source: "aiconfigurator: 220 rows"}
mesh:
  bandwidth: {value: 15.26 GB/s, basis: fitted, spread: 1.04, source: "4 rows"}
validated:
  aicpu:
    ops: none
  aiv:
    ops: none
  host:
    largest: 256 MiB
    ops: allreduce
    ranks: 2
    smallest: 16 MiB
  host_ts:
    ops: none
