# Four servers of four on the ideal machine, where times equal closed forms.
version: 1
product: ideal
npus_per_server: 4
servers: 4
mesh: {bandwidth: 20GB/s, latency: 0}
network: {bandwidth: 25GB/s, latency: 0}
