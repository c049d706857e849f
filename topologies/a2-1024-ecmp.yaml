# 128 A2 servers whose leaves hash each flow to one uplink, so that some collide.
version: 1
product: atlas-800t-a2
servers: 128
network:
  servers_per_leaf: 4
  routing: ecmp
  seed: 1
