# Ascend 950: eight NPUs in a UB mesh, switched UB between the servers of a super-pod, and RoCE
# between super-pods. No measurement on real hardware is published, and the wiring is one of many.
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
  bandwidth: {value: 49.8GB/s, basis: estimated, source: "hccl: planning rate; 56 nominal"}
  latency: {value: 3us, basis: estimated, source: "msmodeling: UB on the Atlas 350"}
  peak: {value: 56GB/s, basis: nominal, source: "950-paper: one port"}
detour:
  bandwidth: {value: 300GB/s, basis: estimated, source: "hccl: the six ports of one die"}
  peak: {value: 448GB/s, basis: nominal, source: "hccl: eight ports on the two dies"}
pod:
  bandwidth: {value: 216GB/s, basis: estimated, source: "hccl: four ports; it plans with 162 to 225"}
  latency: {value: 4.5us, basis: estimated, source: "a guess: two hops of UB"}
  peak: {value: 224GB/s, basis: nominal, source: "hccl: eight ports, oversubscribed 2:1"}
network:
  bandwidth: {value: 25GB/s, basis: estimated, source: "hccl: planning rate"}
  latency: {value: 7us, basis: estimated, source: "hcomm: RDMA task"}
limits:
  scratch: {value: 400MiB, basis: nominal, source: "hccl-docs: twice HCCL_BUFFSIZE"}
  signals: {value: 65535, basis: nominal, source: "runtime-docs: notifies per device"}
  alignment: {value: 512, basis: estimated, source: "unaligned transfers measure slower on A2"}
device:
  memory: {value: 128GiB, basis: nominal, source: "950-paper: the 950PR"}
  hbm: {value: 4TB/s, basis: nominal, source: "950-paper: the 950DT"}
  copy: {value: 1300GB/s, basis: estimated, source: "hccl: cost model"}
  reduce: {value: 1000GB/s, basis: estimated, source: "hccl: cost model"}
host:
  wait: {value: 10us, basis: measured}
  skew: {value: 50us, basis: measured}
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
    launch: {value: 16us, basis: estimated, source: "a guess: msmodeling has 5, hcomm 60"}
    issue: {value: 1.3us, basis: estimated, source: "hccl: cost per task"}
    shortest: {value: 34us, basis: estimated}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1us, basis: estimated, source: "hcomm: notify record"}
  aiv:
    launch: {value: 5us, basis: estimated, source: "msmodeling: cost per operator"}
    issue: {value: 0us, basis: estimated, source: "the kernel issues no tasks"}
    task: {value: 1us, basis: estimated, source: "hccl: cost per task"}
    signal: {value: 0.2us, basis: estimated, source: "msmodeling: from the floors on A3"}
releases:
  9.2:
    engines:
      aicpu:
        issue: {value: 0.4us, basis: estimated}
