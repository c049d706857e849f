# Atlas 800 (model 9000): eight Ascend 910 in two HCCS meshes of four, joined by PCIe, each with a
# 100 Gb/s RoCE NIC. No measurement is published; what is not given here is taken from the A2.
# README.md in this folder lists the sources.
version: 1
product: atlas-800t-a2
name: atlas-800
chip: 910
soc_name: Ascend910A
npus_per_island: 4
mesh:
  bandwidth: {value: 10GB/s, basis: estimated, source: "hcomm: planning rate; 30 nominal"}
  latency: {value: 0.5us, basis: estimated, source: "msmodeling: the figure for A2"}
  peak: {value: 240Gb/s, basis: nominal, source: "second-hand notes on Hot Chips 31"}
pcie:
  bandwidth: {value: 27.2GB/s, basis: estimated, source: "hcomm: 85% of PCIe 4.0 x16"}
  latency: {value: 3us, basis: estimated, source: "msmodeling: PCIe on the Atlas 350"}
  peak: {value: 32GB/s, basis: nominal, source: "PCIe 4.0 x16"}
network:
  bandwidth: {value: 10GB/s, basis: estimated, source: "hcomm: 80% of 100 Gb/s"}
  latency: {value: 7us, basis: estimated, source: "hcomm: RDMA task"}
  peak: {value: 100Gb/s, basis: nominal, source: "second-hand notes on Hot Chips 31"}
  efficiency: {value: 0.8, basis: estimated, source: "hcomm: 80% of 100 Gb/s"}
device:
  memory: {value: 32GiB, basis: estimated, source: "the usual part; no source was read"}
  hbm: {value: 1.2TB/s, basis: estimated, source: "a guess: three quarters of A2"}
  copy: {value: 440GB/s, basis: estimated, source: "a guess: three quarters of A2"}
  reduce: {value: 240GB/s, basis: estimated, source: "a guess: three quarters of A2"}
  unaligned: {line: {value: 1, basis: estimated, source: "seen only on A2"}}
compute:
  tflops_16: {value: 165, basis: estimated, source: "a profile of A2, by cores and clock"}
  tflops_32: {value: 46, basis: estimated, source: "as on A2, by cores and clock"}
  memory: {value: 510GB/s, basis: estimated, source: "a guess: three quarters of a profile of A2"}
  kernel: {value: 1.4us, basis: estimated, source: "as on A2"}
  issue: {value: 15us, basis: estimated, source: "as on A2"}
  memory_overlap: {value: 0.39, basis: estimated, source: "as on A2"}
  gigascores: {value: 265, basis: estimated, source: "a guess: half of A2"}
  stream_overlap: {value: 0.60, basis: estimated, source: "as on A2"}
  fused_overlap: {value: 0.52, basis: estimated, source: "as on A2"}
  swap: {value: 20GB/s, basis: estimated, source: "as on A2"}
  reserved: {value: 3GiB, basis: estimated, source: "as on A2"}
  peak_tflops: {value: 262, basis: estimated, source: "32 cube cores at 1 GHz"}
  error: unknown
  cube_cores: {value: 32, basis: nominal, source: "runtime-platforms"}
  vector_cores: {value: 0, basis: nominal, source: "runtime-platforms"}
  cache: {value: 32MiB, basis: nominal, source: "runtime-platforms"}
validated:
  host: {ops: none}
