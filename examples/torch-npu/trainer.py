"""Trains a tiny Llama with Hugging Face's Trainer, and compares it with a plain loop on the CPU.

The model comes from a configuration, so nothing is downloaded.

plait run -t atlas-800t-a2 -n 2 -- python trainer.py
"""

import os
import sys
import tempfile

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

STEPS = 3
ROWS_PER_RANK = 2
LEARNING_RATE = 0.1


def new_model() -> torch.nn.Module:
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=128,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    model: torch.nn.Module = LlamaForCausalLM(config)
    return model


def train_on_npus(tokens: torch.Tensor, folder: str) -> torch.nn.Module:
    """Each epoch is one step, over all the rows."""
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=ROWS_PER_RANK,
        num_train_epochs=STEPS,
        optim="sgd",
        learning_rate=LEARNING_RATE,
        lr_scheduler_type="constant",
        ddp_find_unused_parameters=False,
        save_strategy="no",
        disable_tqdm=True,
    )
    model = new_model()
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    Trainer(model, arguments, train_dataset=rows).train()
    return model


def train_on_cpu(tokens: torch.Tensor) -> torch.nn.Module:
    model = new_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(input_ids=tokens, labels=tokens).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model


def main() -> None:
    rows = ROWS_PER_RANK * int(os.environ["WORLD_SIZE"])
    tokens = torch.randint(128, (rows, 16), generator=torch.manual_seed(7))
    with tempfile.TemporaryDirectory() as folder:
        model = train_on_npus(tokens, folder)
    device = next(model.parameters()).device
    torch.testing.assert_close(model.cpu().state_dict(), train_on_cpu(tokens).state_dict())
    sys.stdout.write(f"Rank {os.environ['RANK']} on {device} has the weights of a CPU run\n")


if __name__ == "__main__":
    main()
    torch.distributed.destroy_process_group()
