# Atlas 800T A3: eight cards of two dies, and each die is a rank. SIO joins the dies of a card,
# HCCS switches the dies of a server and the servers of a super-pod, and RoCE the super-pods.
# README.md in this folder lists the sources.
version: 1
name: atlas-800t-a3
chip: a3
soc_name: Ascend910_9391
npus_per_server: 16
dies_per_card: 2
servers_per_pod: {value: 48, basis: nominal, source: "cloudmatrix"}
sio:
  bandwidth: {value: 161.7 GB/s, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
  latency: {value: 0.3833 us, basis: fitted, spread: 1.20, source: "msmodeling: 215 rows"}
  peak: {value: 270GB/s, basis: nominal, source: "shmem"}
port:
  bandwidth: {value: 157.6 GB/s, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
  latency: {value: 0.4355 us, basis: fitted, spread: 1.32, source: "msmodeling: 215 rows"}
  peak: {value: 196GB/s, basis: nominal, source: "cloudmatrix"}
pod:
  bandwidth: {value: 68.23 GB/s, basis: fitted, spread: 1.32, source: "msmodeling: 215 rows"}
  latency: {value: 1.042 us, basis: fitted, spread: 1.55, source: "msmodeling: 215 rows"}
  peak: {value: 196GB/s, basis: nominal, source: "cloudmatrix"}
network:
  bandwidth: {value: 23.5GB/s, basis: measured, source: "hixl: 23.0 to 23.9; 25 nominal"}
  latency: {value: 7us, basis: estimated, source: "hcomm: RDMA task"}
  peak: {value: 200Gb/s, basis: nominal, source: "hixl"}
  efficiency: {value: 0.94, basis: measured, source: "hixl: 23.5 of 25 GB/s"}
limits:
  scratch: {value: 400MiB, basis: nominal, source: "hccl-docs: twice HCCL_BUFFSIZE"}
  signals: {value: 8192, basis: nominal, source: "runtime-docs: notifies per device"}
  alignment: {value: 512, basis: estimated, source: "unaligned transfers measure slower on A2"}
device:
  memory: {value: 64GiB, basis: nominal, source: "cloudmatrix"}
  hbm: {value: 1165 GB/s, basis: fitted, spread: 1.53, source: "msmodeling: 215 rows"}
  copy: {value: 585GB/s, basis: estimated, source: "hcomm: planning rate"}
  reduce: {value: 320GB/s, basis: estimated, source: "limulidae: half of 642 of traffic on A2"}
  transfer: {value: 128 GB/s, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
  transfer_reduce: {value: 107.7 GB/s, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
  core_copy: {value: 85.55 GB/s, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
  core_transfer: {value: 32.24 GB/s, basis: fitted, spread: 1.15, source: "msmodeling: 215 rows"}
host:
  wait: {value: 70us, basis: estimated, source: "as on A2"}
  skew: {value: 11us, basis: estimated, source: "as on A2"}
compute:
  tflops_16: {value: 305, basis: estimated, source: "as on A2"}
  tflops_32: {value: 70, basis: estimated, source: "msmodeling: 0.7 of 99.5"}
  memory: {value: 1055GB/s, basis: estimated, source: "msmodeling: 0.6 of 1.6 TiB/s"}
  kernel: {value: 1.4us, basis: estimated, source: "as on A2"}
  issue: {value: 15us, basis: estimated, source: "as on A2"}
  memory_overlap: {value: 0.39, basis: estimated, source: "as on A2"}
  gigascores: {value: 530, basis: estimated, source: "as on A2"}
  stream_overlap: {value: 0.60, basis: estimated, source: "as on A2"}
  fused_overlap: {value: 0.52, basis: estimated, source: "as on A2"}
  swap: {value: 20GB/s, basis: estimated, source: "as on A2"}
  reserved: {value: 3GiB, basis: estimated, source: "as on A2"}
  peak_tflops: {value: 354, basis: nominal, source: "msmodeling"}
  cube_cores: {value: 24, basis: nominal, source: "runtime-platforms"}
  vector_cores: {value: 48, basis: nominal, source: "runtime-platforms"}
  cache: {value: 192MiB, basis: nominal, source: "runtime-platforms"}
engines:
  vendor: aicpu
  plait: aicpu
  host:
    launch: {value: 30us, basis: estimated, source: "aiconfigurator: under the 38 us floor on A2"}
    issue: {value: 0.3us, basis: estimated, source: "a guess: tasks go in one batch"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1us, basis: estimated, source: "hcomm: notify record"}
  host_ts:
    launch: {value: 10us, basis: estimated, source: "msmodeling: cost per operator"}
    issue: {value: 5.7us, basis: estimated, source: "hixl: 16 KiB copies from the host"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1us, basis: estimated, source: "hcomm: notify record"}
  aicpu:
    launch: {value: 81.82 us, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
    issue: {value: 0.3us, basis: estimated, source: "msmodeling: rings of 16 dies allow little more"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1.338 us, basis: fitted, spread: 1.42, source: "msmodeling: 215 rows"}
  aiv:
    launch: {value: 0.5544 us, basis: fitted, spread: 2.39, source: "msmodeling: 430 rows"}
    issue: {value: 0us, basis: estimated, source: "the kernel issues no tasks"}
    task: {value: 0.02927 us, basis: fitted, spread: 3.79, source: "msmodeling: 430 rows"}
    signal: {value: 0.3198 us, basis: fitted, spread: 1.12, source: "msmodeling: 215 rows"}
validated:
  cann: 8.5
  aicpu:
    ops: "allreduce, allgather, reduce_scatter, broadcast"
    ranks: 32
    servers: 2
    smallest: 128 B
    largest: 16 GiB
    short_error: 1.3
    long_error: 1.25
    misses: >-
      allgather 8MiB:21MiB 9-16, broadcast 4MiB:32MiB 9-32, allgather 4MiB:128MiB 17-32,
      allreduce 16MiB:32MiB 17-32
  aiv:
    ops: "allreduce, allgather, reduce_scatter, alltoall, broadcast"
    ranks: 32
    servers: 2
    smallest: 128 B
    largest: 512 MiB
    short_error: 1.35
    long_error: 1.3
    misses: "alltoall 0:512MiB 2-2, allreduce 8KiB:64KiB 3-16, broadcast 0:1MiB 17-32"
