# No real machine: for checking against closed forms. Tasks, copies and reductions are free, and
# scratch and signals are unlimited. A server has one NPU unless `npus_per_server` says otherwise.
version: 1
name: ideal
chip: ideal
soc_name: Ascend910B3  # Programs on the virtual CANN see an A2.
mesh:
  bandwidth: {value: 20GB/s, basis: nominal, source: by definition}
  latency: {value: 1us, basis: nominal, source: by definition}
network:
  bandwidth: {value: 25GB/s, basis: nominal, source: by definition}
  latency: {value: 2us, basis: nominal, source: by definition}
device:
  memory: {value: 64GiB, basis: nominal, source: by definition}
