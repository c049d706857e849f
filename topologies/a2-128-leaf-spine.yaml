# Sixteen A2 servers under four leaves, each with half as much bandwidth up as down.
version: 1
product: atlas-800t-a2
servers: 16
network:
  servers_per_leaf: 4
  oversubscription: 2
