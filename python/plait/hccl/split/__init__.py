"""How gradients are fused into AllReduce calls."""
