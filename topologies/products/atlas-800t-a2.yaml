# Atlas 800T A2: eight Ascend 910B in a full HCCS mesh, each with a 200 Gb/s RoCE NIC.
# README.md in this folder lists the sources.
version: 1
name: atlas-800t-a2
chip: a2
soc_name: Ascend910B3
npus_per_server: 8
mesh:
  bandwidth: {value: 18.82 GB/s, basis: fitted, spread: 1.10, source: "aiconfigurator: 110 rows"}
  latency: {value: 0.5us, basis: estimated, source: "msmodeling"}
  peak: {value: 28GB/s, basis: nominal, source: "shmem; hixl measured reads at 27.3"}
network:
  bandwidth: {value: 24.35GB/s, basis: measured, source: "profiles: transfers of 21 and 66 MB"}
  latency: {value: 9us, basis: measured, spread: 2, source: "profiles: short transfers, less the task"}
  peak: {value: 200Gb/s, basis: nominal, source: "hixl"}
  efficiency: {value: 0.974, basis: measured, source: "profiles: 24.35 of 25 GB/s"}
limits:
  scratch: {value: 400MiB, basis: nominal, source: "hccl-docs: twice HCCL_BUFFSIZE"}
  signals: {value: 8192, basis: nominal, source: "runtime-docs: notifies per device"}
  alignment: {value: 512, basis: estimated, source: "unaligned transfers measure slower on A2"}
device:
  memory: {value: 64GiB, basis: nominal, source: "shmem"}
  hbm: {value: 1.6TB/s, basis: nominal, source: "msmodeling; others say 0.8 to 2"}
  copy: {value: 730GB/s, basis: measured, source: "profiles: 700 to 760"}
  reduce: {value: 320GB/s, basis: estimated, source: "limulidae: half of 642 of traffic"}
  unaligned:
    line: {value: 128, basis: measured, source: "aiconfigurator: multiples of 128 bytes lose little"}
    transfer: {value: 15.4GB/s, basis: measured, source: "aiconfigurator: 15.2 or 17.2"}
    transfer_reduce: {value: 3.9GB/s, basis: measured, spread: 1.9, source: "aiconfigurator: 2 cards"}
    reduce: {value: 13GB/s, basis: measured, spread: 1.4, source: "aiconfigurator: 8 cards"}
host:
  wait: {value: 70us, basis: measured, spread: 1.5, source: "pypto: single AllReduce calls"}
  skew: {value: 11us, basis: measured, spread: 2, source: "pypto: single AllReduce calls"}
compute:
  tflops_16: {value: 305, basis: fitted, source: "mindspeed-llm: 35 training runs"}
  tflops_32: {value: 52, basis: estimated, source: "msmodeling: 0.7 of 75"}
  memory: {value: 880GB/s, basis: fitted, source: "mindspeed-llm: 35 training runs"}
  kernel: {value: 1.4us, basis: measured, source: "profiles: the shortest twentieth of the kernels"}
  issue: {value: 15us, basis: estimated, source: "a guess: in profiles, a quarter of kernels start within 35 us of the last"}
  memory_overlap: {value: 0.39, basis: fitted, source: "mindspeed-llm: 35 training runs"}
  gigascores: {value: 530, basis: fitted, source: "mindspeed-llm: 35 training runs"}
  stream_overlap: {value: 0.60, basis: fitted, source: "mindspeed-llm: 35 training runs"}
  fused_overlap: {value: 0.52, basis: fitted, source: "mindspeed-llm: 35 training runs"}
  swap: {value: 20GB/s, basis: estimated, source: "a guess: two thirds of PCIe 4.0 x16"}
  reserved: {value: 3GiB, basis: estimated, source: "a guess"}
  peak_tflops: {value: 354, basis: nominal, source: "msmodeling: chips with 24 cube cores, which those runs need"}
  error: 1.2
  cube_cores: {value: 20, basis: nominal, source: "runtime-platforms"}
  vector_cores: {value: 40, basis: nominal, source: "runtime-platforms"}
  cache: {value: 192MiB, basis: nominal, source: "runtime-platforms"}
engines:
  vendor: host
  plait: host
  host:
    launch: {value: 37.49 us, basis: fitted, spread: 1.10, source: "aiconfigurator: 110 rows"}
    issue: {value: 0.6139 us, basis: fitted, spread: 1.15, source: "aiconfigurator: 110 rows"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 3.114 us, basis: fitted, spread: 1.20, source: "aiconfigurator: 110 rows"}
  host_ts:
    launch: {value: 37us, basis: estimated, source: "as fitted for host"}
    issue: {value: 5.7us, basis: estimated, source: "hixl: 16 KiB copies from the host"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 3.1us, basis: estimated, source: "as fitted for host"}
  aicpu:
    launch: {value: 60us, basis: estimated, source: "hcomm: fixed latency in planning"}
    issue: {value: 1us, basis: estimated, source: "hixl: 16 KiB copies from the AICPU"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1us, basis: estimated, source: "hcomm: notify record"}
  aiv:
    launch: {value: 2us, basis: estimated, source: "msmodeling: under the 3 us floor on A3"}
    issue: {value: 0us, basis: estimated, source: "the kernel issues no tasks"}
    task: {value: 0.3us, basis: estimated, source: "msmodeling: from the floors on A3"}
    signal: {value: 0.2us, basis: estimated, source: "msmodeling: from the floors on A3"}
validated:
  host:
    ops: "allreduce, allgather, reduce_scatter, alltoall"
    ranks: 8
    smallest: 2 KiB
    largest: 8673617332 B
    short_error: 1.35
    long_error: 1.15
    misses: >-
      any 0:4MiB 3-8, alltoall 0:16383KiB 3-8, alltoall 200MiB:9GiB 3-8,
      reduce_scatter 33MiB:9GiB 3-8
