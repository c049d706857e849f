"""Compares Plait with a model of the vendor's library, and tunes a split: python sweep.py"""

import plait
from plait.hccl.split.advice import predict_split, suggest_split

cluster = {"product": "atlas-800t-a2", "servers": 2}

for size in ("64KiB", "4MiB", "256MiB"):
    ours, stock = plait.predict(cluster, "allreduce", size, algorithm=["auto", "stock"])
    print(f"{size:>7}: {ours.algorithm} {ours.time_us:.0f} us, stock {stock.time_us:.0f} us")

# 24 layers, whose gradients of 16 MiB become ready a millisecond apart.
sizes = [16 << 20] * 24
ready_us = [1000.0 * layer for layer in range(24)]
default = predict_split(cluster, sizes, ready_us)
better = suggest_split(cluster, sizes, ready_us)
print(f"The default split {default.indices} exposes {default.exposed_us:.0f} us")
print(f"set_split_strategy_by_idx({better.indices}) exposes {better.exposed_us:.0f} us")
