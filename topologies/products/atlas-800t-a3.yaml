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
  bandwidth: {value: 160.6 GB/s, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
  latency: {value: 0.3809 us, basis: fitted, spread: 1.54, source: "msmodeling: 430 rows"}
  peak: {value: 270GB/s, basis: nominal, source: "shmem"}
port:
  bandwidth: {value: 157 GB/s, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
  latency: {value: 0.3224 us, basis: fitted, spread: 1.73, source: "msmodeling: 430 rows"}
  peak: {value: 196GB/s, basis: nominal, source: "cloudmatrix"}
pod:
  bandwidth: {value: 68.58 GB/s, basis: fitted, spread: 1.21, source: "msmodeling: 430 rows"}
  latency: {value: 0.982 us, basis: fitted, spread: 1.44, source: "msmodeling: 430 rows"}
  peak: {value: 196GB/s, basis: nominal, source: "cloudmatrix"}
network:
  bandwidth: {value: 23.5GB/s, basis: measured, source: "hixl: 23.0 to 23.9; 25 nominal"}
  latency: {value: 7us, basis: estimated, source: "hcomm: RDMA task"}
  peak: {value: 200Gb/s, basis: nominal, source: "hixl"}
limits:
  scratch: {value: 400MiB, basis: nominal, source: "hccl-docs: twice HCCL_BUFFSIZE"}
  signals: {value: 8192, basis: nominal, source: "runtime-docs: notifies per device"}
  alignment: {value: 512, basis: estimated, source: "unaligned transfers measure slower on A2"}
device:
  memory: {value: 64GiB, basis: nominal, source: "cloudmatrix"}
  hbm: {value: 1171 GB/s, basis: fitted, spread: 1.39, source: "msmodeling: 430 rows"}
  copy: {value: 585GB/s, basis: estimated, source: "hcomm: planning rate"}
  reduce: {value: 320GB/s, basis: estimated, source: "limulidae: half of 642 of traffic on A2"}
  transfer: {value: 126.4 GB/s, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
  transfer_reduce: {value: 107.8 GB/s, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
  core_copy: {value: 85.51 GB/s, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
  core_transfer: {value: 31.71 GB/s, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
host:
  wait: {value: 80us, basis: estimated, source: "as on A2"}
  skew: {value: 25us, basis: estimated, source: "as on A2"}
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
    launch: {value: 85 us, basis: fitted, spread: 3.00, source: "msmodeling: 430 rows"}
    issue: {value: 0.3us, basis: estimated, source: "hixl: 16 KiB copies from the AICPU"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1.317 us, basis: fitted, spread: 1.57, source: "msmodeling: 430 rows"}
  aiv:
    launch: {value: 0.5544 us, basis: fitted, spread: 2.39, source: "msmodeling: 430 rows"}
    issue: {value: 0us, basis: estimated, source: "the kernel issues no tasks"}
    task: {value: 0.02927 us, basis: fitted, spread: 3.79, source: "msmodeling: 430 rows"}
    signal: {value: 0.3232 us, basis: fitted, spread: 1.13, source: "msmodeling: 430 rows"}
validated:
  cann: 8.5
  aicpu:
    largest: 16 GiB
    ops: "allreduce, allgather, reduce_scatter"
    ranks: 32
    servers: 2
    smallest: 1536 KiB
  aiv:
    largest: 512 MiB
    ops: "allreduce, allgather, reduce_scatter, alltoall"
    ranks: 32
    servers: 2
    smallest: 128 B
