# Ascend 950: eight NPUs in a UB mesh, switched UB between the servers of a super-pod, and RoCE
# between super-pods. The timings are of the 950DT, and the wiring is one of many.
# README.md in this folder lists the sources.
version: 1
name: ascend-950
chip: 950
soc_name: Ascend950PR_958b
fabric: ub
cann: 9.1
npus_per_server: 8
servers_per_pod: {value: 1024, basis: nominal, source: "950-paper: 8,192 cards"}
mesh:
  bandwidth: {value: 49.8GB/s, basis: measured, spread: 1.05, source: "mindie-sim: long sends"}
  latency: {value: 4.5us, basis: fitted, spread: 1.24, source: "mindie-sim: 95 rows"}
  peak: {value: 56GB/s, basis: nominal, source: "950-paper: one port"}
detour:
  bandwidth: {value: 300GB/s, basis: estimated, spread: 1.4, source: "hccl: six ports of one die, each as fast as a mesh link"}
  peak: {value: 448GB/s, basis: nominal, source: "hccl: eight ports on the two dies"}
pod:
  bandwidth: {value: 216GB/s, basis: measured, source: "mindie-sim: long sends, over both dies"}
  latency: {value: 4.5us, basis: estimated, spread: 1.5, source: "as fitted for the mesh"}
  peak: {value: 224GB/s, basis: nominal, source: "hccl: eight ports, oversubscribed 2:1"}
network:
  bandwidth: {value: 25GB/s, basis: estimated, source: "hccl: planning rate"}
  latency: {value: 7us, basis: estimated, source: "hcomm: RDMA task"}
  efficiency: {value: 0.94, basis: estimated, spread: 1.06, source: "as measured on A3"}
limits:
  scratch: {value: 400MiB, basis: nominal, source: "hccl-docs: twice HCCL_BUFFSIZE"}
  signals: {value: 65535, basis: nominal, source: "runtime-docs: notifies per device"}
  alignment: {value: 512, basis: estimated, source: "unaligned transfers measure slower on A2"}
device:
  memory: {value: 128GiB, basis: nominal, source: "950-paper: the 950PR"}
  hbm: {value: 4TB/s, basis: nominal, source: "950-paper: the 950DT"}
  copy: {value: 1300GB/s, basis: estimated, spread: 1.5, source: "mindie-sim: long AllGathers, less their transfers"}
  reduce: {value: 1000GB/s, basis: estimated, spread: 1.5, source: "mindie-sim: long ReduceScatters, likewise"}
host:
  wait: {value: 12us, basis: measured, spread: 2, source: "mindie-sim: single calls"}
  skew: {value: 47us, basis: measured, spread: 1.4, source: "mindie-sim: single calls"}
compute:
  tflops_16: {value: 389, basis: estimated, source: "msmodeling: 0.9 of 432"}
  tflops_32: {value: 194, basis: estimated, source: "msmodeling: 0.9 of 216, as HF32"}
  memory: {value: 3500GB/s, basis: estimated, source: "msmodeling: 0.8 of the 950DT's 4 TiB/s"}
  kernel: {value: 1.4us, basis: estimated, source: "as on A2"}
  issue: {value: 15us, basis: estimated, source: "as on A2"}
  memory_overlap: {value: 0.39, basis: estimated, source: "as on A2"}
  gigascores: {value: 700, basis: estimated, source: "as on A2, by vector cores"}
  stream_overlap: {value: 0.60, basis: estimated, source: "as on A2"}
  fused_overlap: {value: 0.52, basis: estimated, source: "as on A2"}
  swap: {value: 20GB/s, basis: estimated, source: "as on A2"}
  reserved: {value: 3GiB, basis: estimated, source: "as on A2"}
  peak_tflops: {value: 432, basis: nominal, source: "msmodeling"}
  cube_cores: {value: 32, basis: nominal, source: "runtime-platforms"}
  vector_cores: {value: 64, basis: nominal, source: "runtime-platforms"}
  cache: {value: 112MiB, basis: nominal, source: "runtime-platforms"}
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
    launch: {value: 16us, basis: estimated, spread: 1.5, source: "mindie-sim: short AlltoAlls, taken to no peers"}
    issue: {value: 1.44us, basis: fitted, spread: 1.13, source: "mindie-sim: 95 rows"}
    shortest: {value: 34us, basis: estimated, spread: 1.4, source: "mindie-sim: PyTorch makes a call every 50 us"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1us, basis: estimated, source: "hcomm: notify record"}
  aiv:
    launch: {value: 5us, basis: estimated, source: "msmodeling: cost per operator"}
    issue: {value: 0us, basis: estimated, source: "the kernel issues no tasks"}
    task: {value: 1us, basis: estimated, source: "hccl: cost per task"}
    signal: {value: 0.2us, basis: estimated, source: "msmodeling: from the floors on A3"}
validated:
  cann: 9.1
  aicpu:
    ops: "allreduce, allgather, reduce_scatter, alltoall, sendrecv"
    ranks: 16
    servers: 2
    smallest: 1 KiB
    largest: 2 GiB
    short_error: 1.35
    long_error: 1.3
    misses: "sendrecv 0:4MiB 2-2, any 32MiB:128MiB 9-16"
releases:
  9.2:
    host:
      wait: {value: 45us, basis: measured, spread: 1.5, source: "mindie-sim: single calls"}
      skew: {value: 11us, basis: measured, spread: 2, source: "mindie-sim: single calls"}
    engines:
      aicpu:
        issue: {value: 0.705us, basis: fitted, spread: 1.09, source: "mindie-sim: 35 rows"}
    validated:
      cann: 9.2
      aicpu: {ranks: 8, servers: 1, largest: 1 GiB, misses: none}
