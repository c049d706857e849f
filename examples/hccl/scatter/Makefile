PROGRAM := scatter
include ../example.mk
