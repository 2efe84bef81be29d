"""`BoltzmannImputer`: the scikit-learn face of `necker.imputation`."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from necker.files.tables.narwhals_frames import NarwhalsFrame, is_polars_or_arrow
from necker.files.tables.sentinels import find_sentinels
from necker.imputation.frames import InputTable, positions
from necker.imputation.imputer import TableImputer
from necker.imputation.table_model import TableModel


class BoltzmannImputer(TableImputer, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each blank (NaN, None or NA) from the rest of its row, with Boltzmann machines.

    Takes an array, or a table of pandas, Polars or Arrow, and returns the same type, columns and
    dtypes. Known cells never change.
    Text, booleans, the category dtype and numbers with just two values are categories.
    Identifiers, free text, dates, ticks and nearly empty columns are passed through.

    Parameters
    ----------
    categorical : columns, by name or position, whose numbers or text are categories
    ignore : columns to pass through
    order : the column of numbers or dates that orders the rows, or True for the order that they
        come in. Neighbouring rows then help wherever a trial shows a gain. By default, rows are
        independent
    hidden : the number of hidden units, of which one is on at a time; 0 leaves only pairwise links
    steps : the weight changes of a full run, of which each machine takes a share; by default
        it follows the data
    penalty : a multiple of the usual pull of weights towards zero
    generative : also train a machine for `sample`, which takes several times as long
    random_state : a seed, a Generator or a RandomState, to repeat a fit
    threads : cores to use; by default, all. The result does not depend on it
    verbose : True for a progress bar, or a function that takes a stage and the share of it done

    Attributes
    ----------
    report_ : a row for each column: its `kind` and `blanks`, and from a trial on `tested` hidden
        cells, the `error` beside the `baseline` error of mean or mode
    categories_ : the labels of each column of categories
    learning_curve_ : rows of (steps, mean log probability of a masked training cell)

    >>> import pandas as pd
    >>> shirts = pd.DataFrame([("red", "S"), ("blue", "L")] * 50 + [(None, "L")])
    >>> BoltzmannImputer(random_state=0).fit_transform(shirts).iloc[-1].tolist()
    ['blue', 'L']
    """

    def transform(self, X: Any) -> Any:
        filled = super().transform(X)
        # `set_output` would make objects of a Polars table's cells, and fail on one of Arrow.
        config = getattr(self, "_sklearn_output_config", {})
        wanted = config.get("transform", get_config()["transform_output"])
        if wanted == "pandas" and is_polars_or_arrow(filled):
            return NarwhalsFrame(filled).to_pandas()
        return filled

    def _fitted(self) -> TableModel:
        check_is_fitted(self)
        return self._model

    def _table(self, X: Any, reset: bool) -> InputTable:
        table = super()._table(X, reset)
        shown = np.empty((1, len(table.names)))
        if table.named:
            shown = X if table.index is not None else pd.DataFrame(shown, columns=table.names)
        validate_data(self, shown, reset=reset, skip_check_array=True)
        if reset:
            self._warn_of_sentinels(table)
        return table

    def _warn_of_sentinels(self, table: InputTable) -> None:
        exempt = positions(self.categorical, table.names, "categorical")
        exempt += positions(self.ignore, table.names, "ignore")
        for k, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
            if k in exempt or cells.dtype.kind not in "iuf":
                continue
            if found := find_sentinels(np.asarray(cells[~pd.isna(cells)], float)):
                warnings.warn(
                    f"column {name!r} holds {found[0]:.15g} far outside its other numbers, and it "
                    "is taken as real; if it is a code for a blank, replace it with NaN",
                    stacklevel=5,
                )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
