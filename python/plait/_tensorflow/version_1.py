"""Lets a script for TensorFlow 1, the only kind that the vendor's `npu_bridge` serves, run on 2."""

import functools

import tensorflow as tf

# `compat` leads to both versions already, and `keras` is a package of its own, with one version.
_KEPT = ("compat", "keras")


@functools.cache
def enable() -> None:
    """From now on, the whole process builds graphs, and `tf.NAME` is `tf.compat.v1.NAME`.

    The script has usually imported TensorFlow by now, so the module itself must change. Adding only
    the missing names would not do: `tf.nn.dropout(x, 0.9)` keeps 90% in one version, and 10% in
    the other.
    """
    v1 = tf.compat.v1
    v1.disable_v2_behavior()
    for name in dir(v1):
        if not name.startswith("_") and name not in _KEPT:
            setattr(tf, name, getattr(v1, name))
