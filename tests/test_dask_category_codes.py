"""An imported model that lacks its categories needs the same codes in every partition."""

import dask.dataframe as dd
import lightgbm
import mlcore
import mlcore.dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

CATEGORIES = ["d", "b", "c", "a"]
CODES = np.repeat(np.arange(4), 50)
MATRIX = np.column_stack([np.arange(200) % 7, CODES])
FRAME = pd.DataFrame({"x": MATRIX[:, 0], "shop": pd.Categorical.from_codes(CODES, CATEGORIES)})
BOOSTER = lightgbm.train(
    {"verbose": -1, "min_data_per_group": 5},
    lightgbm.Dataset(MATRIX, CODES**2, feature_name=list(FRAME), categorical_feature=[1]),
    num_boost_round=3,
)
EXPECTED = BOOSTER.predict(MATRIX)
MODEL = mlcore.import_model(BOOSTER)
TEXT = dd.from_pandas(FRAME.astype({"shop": str}).assign(y=EXPECTED)[["shop", "y", "x"]], 3)

pytestmark = pytest.mark.filterwarnings("ignore:The model does not have the categories")


@pytest.mark.parametrize("is_ordered", [False, True])
def test_unknown_categories_are_refused_with_advice_that_works(is_ordered):
    rows = TEXT.astype({"shop": pd.CategoricalDtype(ordered=is_ordered)})
    message = (
        r"Column 'shop' of X has unknown categories.*set_categories.*import_model\(source, X\)"
    )
    with pytest.raises(ValueError, match=message):
        mlcore.dask.predict(MODEL, rows)
    with pytest.raises(ValueError, match=message):
        mlcore.dask.evaluate(MODEL, rows, rows["y"])
    advised = rows.assign(shop=rows["shop"].cat.set_categories(CATEGORIES))
    assert_allclose(mlcore.dask.predict(MODEL, advised).compute(), EXPECTED)
    completed = mlcore.import_model(BOOSTER, FRAME)
    assert_allclose(mlcore.dask.predict(completed, rows).compute(), EXPECTED)


def test_partitions_get_the_categories_that_the_frame_declares():
    meta = TEXT._meta.astype({"shop": FRAME["shop"].dtype})
    rows = TEXT.map_partitions(pd.DataFrame.astype, {"shop": "category"}, meta=meta)
    assert_allclose(mlcore.dask.predict(MODEL, rows).compute(), EXPECTED)


def test_a_column_of_codes_is_scored_as_it_is():
    rows = dd.from_pandas(FRAME.assign(shop=CODES), 3)
    assert_allclose(mlcore.dask.predict(MODEL, rows).compute(), EXPECTED)
