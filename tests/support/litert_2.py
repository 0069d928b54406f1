"""Run as a program, with some version of LiteRT first on the path: MODEL INPUT.npy OUTPUT.npy."""

import sys

import numpy as np

import edgekit


def run(model, values):
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(values)
    model.run_by_index(0, inputs, outputs)
    return outputs[0].read(int(np.prod(outputs[0].get_tensor_details()["shape"])), np.float32)


if __name__ == "__main__":
    np.save(sys.argv[3], run(edgekit.compiled_model(sys.argv[1], threads=2, claim="all"), np.load(sys.argv[2])))
