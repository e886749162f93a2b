"""How files/ was made, with the code of version 0.2.0: int8 networks from .tflite files, of random weights."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import ecc
from ecc.learners import File

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

if __name__ == "__main__":
    from network_files import Tflite

    net = Tflite((6, 5, 3), integer=True)
    x = net.conv(net.input, 4, (3, 2), (2, 1))
    x = net.pool(net.add(x, net.conv(x, None, (3, 3))), "MAX_POOL_2D", (2, 2), (1, 2), same=True)
    x = net.dense(net.curve(net.mean(x), "TANH"), 3)
    images = np.random.RandomState(0).randint(0, 256, (45, 6, 5, 3), dtype=np.uint8)
    store = HERE / "files"
    path = net.write(x, Path(tempfile.gettempdir(), "net.tflite"))
    ecc.run(File(path), ecc.data.arrays(images, np.arange(45) % 3), store=store)
    for rows in [*store.glob("*/.guard-*"), *store.glob("*/.val-*"), *store.glob("*/.used-*")]:
        rows.unlink()
    for result in store.glob("*/*/result.json"):
        result.write_text(result.read_text().replace(str(path), path.name))
