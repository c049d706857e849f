"""HCCL's Python interface. It is also importable as `hccl` where the vendor's is absent."""
