"""Recurrent, audio, text and recommendation networks."""

import numpy as np
import tensorflow as tf
from keras import layers, ops

from benchmarks.accuracy.architecture import Architecture, Ids
from benchmarks.accuracy.keras_models.blocks import conv, depthwise, head, transformer_block


def lstm_text(ids):
    return layers.Dense(1, activation="sigmoid")(layers.LSTM(16)(layers.Embedding(50, 32)(ids)))


def gru_forecast(x):
    return layers.Dense(1)(layers.GRU(16)(x))


def elman(x):
    return layers.Dense(3)(layers.SimpleRNN(16, unroll=True)(x))


def crnn(x):
    x = layers.Reshape((8, 8))(layers.MaxPooling2D((8, 2))(conv(x, 8)))
    return layers.Dense(11, activation="softmax")(
        layers.Bidirectional(layers.LSTM(8, return_sequences=True))(x)
    )


def activity_lstm(x):
    x = layers.MaxPooling1D(4)(layers.Conv1D(8, 5, activation="relu")(x))
    return layers.Dense(6, activation="softmax")(layers.LSTM(8, unroll=True)(x))


def streaming_denoiser(frame, state):
    state = layers.GRU(16, unroll=True)(ops.log(ops.abs(frame) + 1), initial_state=state)
    return [frame * layers.Dense(20, activation="sigmoid")(state), state]


def text_cnn(ids):
    x = layers.Embedding(50, 16)(ids)
    widths = [layers.GlobalMaxPooling1D()(layers.Conv1D(4, k, activation="relu")(x)) for k in (2, 3)]
    return layers.Dense(2)(layers.Concatenate()(widths))


def fasttext(ids):
    return layers.Dense(4)(layers.GlobalAveragePooling1D()(layers.Embedding(50, 32, mask_zero=True)(ids)))


def wavenet(x):
    x = layers.Conv1D(8, 1)(x)
    for rate in (1, 4):
        signal, gate = ops.split(layers.Conv1D(16, 2, padding="causal", dilation_rate=rate)(x), 2, -1)
        x = x + ops.tanh(signal) * ops.sigmoid(gate)
    return x


def hifigan(x):
    x = layers.Conv1DTranspose(8, 16, 8, "same")(
        layers.Conv1D(16, 7, padding="same", activation="leaky_relu")(x)
    )
    return layers.Conv1D(1, 7, padding="same", activation="tanh")(layers.LeakyReLU(0.1)(x))


def ds_cnn(x):
    x = conv(depthwise(conv(x, 16, (10, 4), 2)), 16, 1)
    return layers.Dense(12, activation="softmax")(layers.Flatten()(layers.AveragePooling2D((25, 5))(x)))


def matchboxnet(x):
    x = layers.Conv1D(16, 11, 2, "same", activation="relu")(x)
    x = x + layers.SeparableConv1D(16, 13, padding="same", activation="relu")(x)
    return layers.Dense(12)(layers.GlobalAveragePooling1D()(x))


def xvector(x):
    x = layers.Conv1D(16, 3, dilation_rate=2, activation="relu")(layers.Conv1D(16, 5, activation="relu")(x))
    return layers.Dense(8)(ops.concatenate([ops.mean(x, 1), ops.std(x, 1)], -1))


def spectrogram_tagger(samples):
    spectrum = layers.Lambda(lambda x: tf.abs(tf.signal.stft(x, 64, 32))[..., None])(samples)
    return head(conv(ops.log(spectrum + 1e-6), 8, 3, 2))


def conformer(x):
    x = transformer_block(x, "swish")
    y = layers.DepthwiseConv1D(7, padding="same")(
        layers.Dense(16)(x) * layers.Dense(16, activation="sigmoid")(x)
    )
    return x + ops.silu(layers.BatchNormalization()(y))


def bert(ids, mask):
    x = layers.Embedding(50, 32)(ids) + np.linspace(-1, 1, 12 * 32, dtype=np.float32).reshape(1, 12, 32)
    x = transformer_block(x, attention_mask=ops.cast(mask, "bool")[:, None, :])
    return layers.Dense(32, activation="tanh")(x[:, 0])


def nanogpt(ids):
    return layers.Dense(50)(transformer_block(layers.Embedding(50, 16)(ids), "relu", use_causal_mask=True))


def llama(ids):
    x = layers.Embedding(50, 16)(ids)
    y = layers.RMSNormalization()(x)
    x = x + layers.GroupQueryAttention(8, 2, 1)(y, y, use_causal_mask=True)
    return x + layers.Dense(16)(layers.Dense(32, activation="silu")(x) * layers.Dense(32)(x))


def linear_attention(x):
    query, key, value = ops.split(layers.Dense(24)(x), 3, -1)
    memory = ops.cumsum(ops.einsum("btk,btv->btkv", ops.elu(key) + 1, value), 1)
    return ops.sum(ops.expand_dims(query, -1) * memory, 2)


def deepfm(fields):
    x = layers.Embedding(50, 8)(fields)
    pairs = 0.5 * ops.sum(ops.square(ops.sum(x, 1)) - ops.sum(ops.square(x), 1), 1, keepdims=True)
    return ops.sigmoid(pairs + layers.Dense(1)(layers.Flatten()(x)))


def graph_convolution(nodes):
    ring = np.eye(10, dtype=np.float32) + np.roll(np.eye(10, dtype=np.float32), 1, 0)
    for width in (8, 3):
        nodes = ops.relu(ops.matmul(ring / 2, layers.Dense(width)(nodes)))
    return nodes


TEXT = [Ids((1, 12))]
ARCHITECTURES = [
    Architecture("lstm_text", lstm_text, TEXT, "float dynq"),
    Architecture("gru_forecast", gru_forecast, [(1, 6, 4)], "float float-batch-flex"),
    Architecture("elman", elman, [(1, 4, 4)], "float int8"),
    Architecture("crnn", crnn, [(1, 8, 16, 1)], "fp16"),
    Architecture("activity_lstm", activity_lstm, [(1, 16, 3)], "float int8"),
    Architecture("streaming_denoiser", streaming_denoiser, [(1, 1, 20), (1, 16)], "float"),
    Architecture("text_cnn", text_cnn, TEXT, "float mixed"),
    Architecture("fasttext", fasttext, TEXT, "dynq-dynamic", (1,)),
    Architecture("wavenet", wavenet, [(1, 64, 1)], "float int8"),
    Architecture("hifigan", hifigan, [(1, 8, 20)], "float"),
    Architecture("ds_cnn", ds_cnn, [(1, 49, 10, 1)], "int8-pertensor int16"),
    Architecture("matchboxnet", matchboxnet, [(1, 32, 20)], "dynq int8"),
    Architecture("xvector", xvector, [(1, 32, 20)], "float"),
    Architecture("spectrogram_tagger", spectrogram_tagger, [(1, 512)], "float"),
    Architecture("conformer", conformer, [(1, 12, 16)], "fp16 mixed"),
    Architecture("bert", bert, [*TEXT, Ids((1, 12), 2)], "float dynq"),
    Architecture("nanogpt", nanogpt, TEXT, "float-batch"),
    Architecture("llama", llama, TEXT, "float"),
    Architecture("linear_attention", linear_attention, [(1, 12, 16)], "float"),
    Architecture("deepfm", deepfm, [Ids((1, 6))], "float"),
    Architecture("graph_convolution", graph_convolution, [(1, 10, 8)], "float int8"),
]
