PROGRAM := quick_start
include ../example.mk
