# Three A2 servers, of which the last lends only four NPUs.
version: 1
product: atlas-800t-a2
servers: [8, 8, 4]
