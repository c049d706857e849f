version: 2
cluster: [3]
communicators:
  - product: "atlas-800t-a2"
    servers: [3]
    rows:
      - {op: allgather, from: 48 KiB, to: 98303 B, algorithm: "forest", schedule: 0}
      - {op: allreduce, from: 48 KiB, to: 98303 B, algorithm: "forest", schedule: 1}
    npus: [0, 1, 2]
    dead_parts: true
    schedules:
      - AAMAAAEGAAACAAD//z8AAQIBAP//PwACAAIA//8/AAIBAgD//z8CAgABAP//PwACAQAA//8/gufQx9ajwM8I
      - AgMAAAEMAQECAADJ+B0BAAIAyvgdyfgdAwECAJTxO+uOBAEAAgCU8TvrjgQBAgEAyvgdyfgdAQIAAADJ+B0CAAIAAMn4HQABAgDK+B3J+B0AAgAAlPE7644EAAIBAJTxO+uOBAICAADK+B3J+B0AAgEAAMn4HaKMoaP49JKfkQE=
