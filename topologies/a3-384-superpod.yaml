# An A3 super-pod of 384 NPUs, each a die, in 24 servers. Its second level of switches is as the
# vendor builds it, without oversubscription. a3-768-cloudmatrix.yaml has 384 cards of two dies.
version: 1
product: atlas-800t-a3
servers: 24
servers_per_pod: 24
pod:
  oversubscription: 1
