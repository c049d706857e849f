"""Reads a table of published training runs, and writes each as the flags of its launch."""

import csv
from dataclasses import dataclass
from pathlib import Path

# The columns that are the value of one flag each.
VALUES = {
    "layers": "num-layers",
    "hidden": "hidden-size",
    "ffn": "ffn-hidden-size",
    "heads": "num-attention-heads",
    "head_dim": "kv-channels",
    "kv_heads": "num-query-groups",
    "vocab": "padded-vocab-size",
    "experts": "num-experts",
    "active_experts": "moe-router-topk",
    "expert_ffn": "moe-ffn-hidden-size",
    "shared_experts": "n-shared-experts",
    "dense_layers": "first-k-dense-replace",
    "sliding_window": "sliding-window",
    "tp": "tensor-model-parallel-size",
    "pp": "pipeline-model-parallel-size",
    "cp": "context-parallel-size",
    "ep": "expert-model-parallel-size",
    "layers_per_virtual_stage": "num-layers-per-virtual-pipeline-stage",
    "layer_list": "num-layer-list",
    "noop_layers": "noop-layers",
    "cp_algo": "context-parallel-algo",
    "moe_dispatcher": "moe-token-dispatcher-type",
    "sequence": "seq-length",
    "micro_batch": "micro-batch-size",
    "global_batch": "global-batch-size",
    "recompute_method": "recompute-method",
    "recompute_layers": "recompute-num-layers",
}
# The columns that hold 1 if a flag is given.
SWITCHES = {
    "gated_ffn": "swiglu",
    "mla": "multi-latent-attention",
    "sequence_parallel": "sequence-parallel",
    "distributed_optimizer": "use-distributed-optimizer",
    "overlap_grad_reduce": "overlap-grad-reduce",
    "overlap_param_gather": "overlap-param-gather",
    "flash_attention": "use-flash-attn",
}
# Models whose names begin alike are one family. Mixtral is made of Mistral's layers.
FAMILIES = {"mixtral": "mistral"}


@dataclass(frozen=True)
class Run:
    name: str
    family: str
    servers: int
    tokens_per_s_per_npu: float
    flags: str
    # Within the repository of MindSpeed-LLM.
    script: str


def flags_of(row: dict[str, str]) -> str:
    flags = [f"--{flag} {row[column]}" for column, flag in VALUES.items() if row[column]]
    flags += [f"--{flag}" for column, flag in SWITCHES.items() if row[column] == "1"]
    flags += [f"--{flag}" for flag in row["other_flags"].split()]
    flags += [f"--{row['dtype']}", "--group-query-attention"]
    if row["tied_embeddings"] == "0":
        flags.append("--untie-embeddings-and-output-weights")
    if row["tp_overlap"] in ("mc2", "coc"):
        flags.append("--use-mc2")
    if row["recompute"] in ("full", "selective"):
        flags.append(f"--recompute-granularity {row['recompute']}")
    # The table does not say how positions are encoded. Models with RMSNorm mostly rotate them.
    if "use-fused-r" in row["other_flags"]:
        flags.append("--position-embedding-type rope")
    return " ".join(flags)


def family_of(model: str) -> str:
    name = model.lower().replace("-", " ").split()[0].rstrip("0123456789.")
    return FAMILIES.get(name, name)


def read_runs(table: Path, grade: str) -> list[Run]:
    """Returns MindSpeed-LLM's runs of that grade."""
    with table.open(newline="", encoding="utf-8-sig") as lines:
        rows = list(csv.DictReader(lines))
    return [
        Run(
            name=f"{row['model']}, {int(row['sequence']) // 1024}K",
            family=family_of(row["model"]),
            servers=int(row["servers"]),
            tokens_per_s_per_npu=float(row["tokens_per_s_per_npu"]),
            flags=flags_of(row),
            script=row["config_path"],
        )
        for row in rows
        if row["use"] == grade and row["framework"].startswith("MindSpeed")
    ]
