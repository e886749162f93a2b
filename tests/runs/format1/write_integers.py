"""How integers/ was made: runs that use every integer stage, on the rows of parts.csv and images.npz."""

from dataclasses import replace
from pathlib import Path

import ecc
from ecc import learners as L

HERE = Path(__file__).parent

if __name__ == "__main__":
    table, images = ecc.data.table(HERE / "parts.csv", "defect"), ecc.data.table(HERE / "images.npz")
    additive = L.Perceptron(L.AdditivePoly(degree=2, normalised=True))
    ensemble = L.Ensemble([L.QDC(), L.Boosted(rounds=3, lead=2), L.KNN(3), L.SVC(), additive])
    convnet = L.Pipeline(L.Pooling(), L.ConvNet(channels=(4, 4), first=3, hidden=4, depthwise=True))
    for learner, data in [(L.Integer(ensemble), table), (L.Integer(convnet, 4), images)]:
        ecc.run(learner, replace(data, source={}), store=HERE / "integers")
