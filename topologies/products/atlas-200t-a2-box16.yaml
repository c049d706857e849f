# Atlas 200T A2 Box16: two A2 modules. Matching positions (0 and 8, 1 and 9, ...) talk over PCIe,
# and other pairs of the two modules over RoCE. No measurement of this product is published.
# README.md in this folder lists the sources.
version: 1
product: atlas-800t-a2
name: atlas-200t-a2-box16
soc_name: Ascend910B2C
npus_per_server: 16
npus_per_island: 8
pcie:
  bandwidth: {value: 54.4GB/s, basis: estimated, source: "hcomm: 85% of PCIe 5.0 x16"}
  latency: {value: 3us, basis: estimated, source: "msmodeling: PCIe on the Atlas 350"}
  peak: {value: 64GB/s, basis: nominal, source: "PCIe 5.0 x16"}
  pairs: matching
validated:
  host: {ops: none}
compute:
  error: unknown
  tflops_32: {value: 70, basis: estimated, source: "msmodeling: 0.7 of 99.5"}
  cube_cores: {value: 24, basis: nominal, source: "runtime-platforms"}
  vector_cores: {value: 48, basis: nominal, source: "runtime-platforms"}
