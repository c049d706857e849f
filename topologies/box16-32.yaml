# Two Box16 servers.
version: 1
product: atlas-200t-a2-box16
servers: 2
