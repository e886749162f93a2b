"""How columns/ was made: runs whose schema and stages use the fields that came after the first runs of format 1."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import ecc

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

if __name__ == "__main__":
    from support import blobs

    x, y = blobs(0, 60, 3, 2)
    frame = pd.DataFrame(
        {"far": 1e5 + x[:, 0].round(1), "share": [f"{50 + 9 * value:.0f}%" for value in x[:, 1]], "y": y}
    )
    frame["day"] = (pd.Timestamp("2024-03-01") + pd.to_timedelta((9 * x[:, 2]).round(), "D")).strftime("%d.%m.%Y")
    frame["asked"] = np.where(y == 1, np.nan, x[:, 2].round(1))
    (HERE / "columns").mkdir()
    frame.to_csv(HERE / "columns/rows.csv", index=False)
    data = replace(ecc.data.table(HERE / "columns/rows.csv", "y"), source={})
    ecc.sweep([ecc.learners.LDC(), ecc.learners.KNN(3)], data, store=HERE / "columns/store")
