# Two A2 servers on one switch.
version: 1
product: atlas-800t-a2
servers: 2
