"""Train a small classifier of handwritten digits, and save it as a TensorFlow graph file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin
and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0): 1,797 images of 8 x 8 pixels, each
from 0 to 16. `make train` runs this and replaces `model.pb`.
"""

import asyncio
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import asyncgraph as ag

MODEL = Path(__file__).with_name("model.pb")
MAX_PIXEL = 16


def split_data():
    """Training images, test images, training labels, test labels."""
    digits = load_digits()
    return train_test_split(digits.images, digits.target, test_size=0.25, random_state=0)


def train(images, labels):
    network = MLPClassifier(hidden_layer_sizes=[48], alpha=0.05, max_iter=1000, random_state=0)
    return network.fit(images.reshape(-1, 64) / MAX_PIXEL, labels)


def to_graph(network):
    def dense(x, layer):
        weights = ag.ops.constant(network.coefs_[layer], "float32", name="weights")
        bias = ag.ops.constant(network.intercepts_[layer], "float32", name="bias")
        return ag.ops.bias_add(x @ weights, bias)

    with ag.Graph() as graph:
        images = ag.ops.placeholder("float32", [None, 8, 8], name="images")
        pixels = ag.ops.reshape(images, [-1, 64], name="pixels") / MAX_PIXEL
        with graph.name_scope("hidden"):
            hidden = ag.ops.relu(dense(pixels, 0))
        with graph.name_scope("output"):
            logits = dense(hidden, 1)
        ag.ops.softmax(logits, name="probabilities")
    return graph


async def accuracy(graph, images, labels):
    async with ag.Session(graph) as session:
        probabilities = await session.run("probabilities:0", {"images:0": images})
    return (probabilities.argmax(axis=1) == labels).mean()


if __name__ == "__main__":
    train_images, test_images, train_labels, test_labels = split_data()
    to_graph(train(train_images, train_labels)).save(MODEL)
    score = asyncio.run(accuracy(ag.load_graph(MODEL), test_images, test_labels))
    print(f"Saved {MODEL.name}: {score:.1%} right on {len(test_labels)} held-out images.")
