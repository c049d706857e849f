{product: atlas-800t-a2, servers: [3], faults: [{link: [0, 1], down_at: 0}]}
