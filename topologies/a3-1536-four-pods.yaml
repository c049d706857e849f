# Four A3 super-pods of 384 NPUs, joined by RoCE in two planes. Each connection has a queue pair in
# each plane.
version: 1
product: atlas-800t-a3
servers: 96
servers_per_pod: 24
network:
  nominal_bandwidth: 200Gb/s
  servers_per_leaf: 4
  planes: 2
  switch_ports: 128
  routing: ecmp
  queue_pairs: 2
  hop_latency: 1us
