# Four first-generation Atlas 800 servers.
version: 1
product: atlas-800
servers: 4
