# Sixty-four A2 servers. NPU i of each is on rail i, and the rails meet at a thin spine.
version: 1
product: atlas-800t-a2
servers: 64
network:
  wiring: rail
  oversubscription: 4
