version: 1
product: atlas-800t-a2
servers: [4, 4]
network: {bandwidth: 100Gb/s, latency: 3us}
faults:
  - {link: [0, 1], bandwidth_factor: 0.5}
