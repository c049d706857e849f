version: 1
product: atlas-200t-a2-box16
servers: [16, 9, 4]
network: {bandwidth: 200Gb/s, latency: &t 2us, servers_per_leaf: 2, oversubscription: "2:1", routing: ecmp, seed: 3}
faults:
  - {link: [0, 8], bandwidth_factor: 0.25}
  - {nic: 9, down_at: 1ms}
  - {npu: 3, late_by: *t}
  - {port: 1, down_at: 0}
