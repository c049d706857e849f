# CloudMatrix384: one super-pod of 48 servers, with 384 cards and 768 dies.
version: 1
product: atlas-800t-a3
servers: 48
