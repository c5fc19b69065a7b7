"""GraphDefs that the real TensorFlow writes."""


def graphdef(expression, *, add_shapes=False):
    """The graph of a Python expression in `tf`, `raw` (tf.raw_ops), `x(SHAPE...)` and `w(SHAPE...)`.

    `x` makes a placeholder, and `w` a constant.
    """
    import numpy as np
    import tensorflow as tf

    def x(*shape, dtype="float32"):
        return tf.compat.v1.placeholder(dtype, shape)

    def w(*shape):
        return tf.constant(np.linspace(1, 2, int(np.prod(shape)), dtype=np.float32).reshape(shape))

    with tf.Graph().as_default() as graph:
        eval(expression, {"tf": tf, "raw": tf.raw_ops, "x": x, "w": w})
    return graph.as_graph_def(add_shapes=add_shapes)
