#!/bin/bash
ARGS="--num-layers 2
