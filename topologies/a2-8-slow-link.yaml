# One A2 server, with one HCCS link at a quarter of its speed.
version: 1
product: atlas-800t-a2
servers: 1
faults:
  - {link: [0, 1], bandwidth_factor: 0.25}
