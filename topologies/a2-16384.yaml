# 2,048 A2 servers under 128 leaves.
version: 1
product: atlas-800t-a2
servers: 2048
network:
  servers_per_leaf: 16
  oversubscription: 2
