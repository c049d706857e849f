# Two NPUs of one A2 server. They share one HCCS link, not seven.
version: 1
product: atlas-800t-a2
servers: [2]
