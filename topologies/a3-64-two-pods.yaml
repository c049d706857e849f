# Four A3 servers in two logical super-pods, which talk over RoCE.
version: 1
product: atlas-800t-a3
servers: 4
servers_per_pod: 2
