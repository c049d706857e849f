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
  bandwidth: {value: 210GB/s, basis: measured, source: "stratacl; 270 nominal"}
  latency: {value: 0.2us, basis: measured, source: "stratacl"}
port:
  bandwidth: {value: 170GB/s, basis: measured, source: "stratacl; 196 nominal"}
  latency: {value: 0.7us, basis: measured, source: "stratacl"}
pod:
  bandwidth: {value: 150GB/s, basis: measured, source: "stratacl; hixl has 90 to 158"}
  latency: {value: 2.1us, basis: measured, source: "stratacl"}
network:
  bandwidth: {value: 23.5GB/s, basis: measured, source: "hixl: 23.0 to 23.9; 25 nominal"}
  latency: {value: 7us, basis: estimated, source: "hcomm: RDMA task"}
limits:
  scratch: {value: 400MiB, basis: nominal, source: "hccl-docs: twice HCCL_BUFFSIZE"}
  signals: {value: 8192, basis: nominal, source: "runtime-docs: notifies per device"}
  alignment: {value: 512, basis: estimated, source: "unaligned transfers measure slower on A2"}
device:
  memory: {value: 64GiB, basis: nominal, source: "cloudmatrix"}
  hbm: {value: 1.6TB/s, basis: nominal, source: "cloudmatrix"}
  copy: {value: 585GB/s, basis: estimated, source: "hcomm: planning rate"}
  reduce: {value: 320GB/s, basis: estimated, source: "limulidae: half of 642 of traffic on A2"}
  transfer: {value: 110GB/s, basis: estimated, source: "galvatron: rings reach 97 to 116"}
  transfer_reduce: {value: 100GB/s, basis: estimated, source: "galvatron: rings reach 97 to 116"}
  core_copy: {value: 80GB/s, basis: estimated, source: "a guess"}
  core_transfer: {value: 30GB/s, basis: estimated, source: "a guess"}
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
    launch: {value: 60us, basis: estimated, source: "hcomm: fixed latency in planning"}
    issue: {value: 1us, basis: estimated, source: "hixl: 16 KiB copies from the AICPU"}
    task: {value: 0.6us, basis: estimated, source: "hcomm: SDMA task"}
    signal: {value: 1us, basis: estimated, source: "hcomm: notify record"}
  aiv:
    launch: {value: 2us, basis: estimated, source: "msmodeling: under the 3 us floor on A3"}
    issue: {value: 0us, basis: estimated, source: "the kernel issues no tasks"}
    task: {value: 0.3us, basis: estimated, source: "msmodeling: from the floors on A3"}
    signal: {value: 0.2us, basis: estimated, source: "msmodeling: from the floors on A3"}
