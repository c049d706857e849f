#!/bin/bash
HOSTS=(a b)
TP=${TP:-2}
if [ $TP -gt 1 ]; then MORE="--sequence-parallel"; else MORE=; fi
ARGS=(--num-layers $((TP * 4)) --hidden-size 512 --num-attention-heads 8 --seq-length=128 # small
      --num-experts 4 --moe-layer-freq '[0]+[1]*7' --noop-layers 7)
torchrun --nnodes ${#HOSTS[@]} pretrain_gpt.py "${ARGS[@]}" $MORE --save `pwd` 2>&1 | tee log
