# 1,024 A2 servers on three tiers of 128-port switches: 8 servers to a leaf, 16 leaves to a block,
# and 8 blocks under a core that carries a quarter of what their leaves can send.
version: 1
product: atlas-800t-a2
servers: 1024
network:
  nominal_bandwidth: 200Gb/s
  servers_per_leaf: 8
  leaves_per_block: 16
  core_oversubscription: 4
  hop_latency: 1us
  switch_ports: 128
