# Eight Ascend 950 servers in one super-pod.
version: 1
product: ascend-950
servers: 8
