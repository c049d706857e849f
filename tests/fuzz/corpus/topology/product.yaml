name: <script>
chip: a3
servers: 3
npus_per_server: 4
npus_per_island: 2
dies_per_card: 2
servers_per_pod: 2
sio: {bandwidth: 9GB/s}
port: {bandwidth: {value: 8GB/s, basis: measured, source: x}}
mesh: {bandwidth: none}
pcie: {bandwidth: 2GB/s, pairs: all}
pod: {bandwidth: 7GB/s}
network: {bandwidth: 1GB/s, wiring: rail}
limits: {scratch: 1MiB, alignment: 8}
