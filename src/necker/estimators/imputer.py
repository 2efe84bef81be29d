"""`BoltzmannImputer`: the scikit-learn face of `necker.imputation`."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from necker.imputation.frames import InputTable
from necker.imputation.imputer import TableImputer
from necker.imputation.table_model import TableModel


class BoltzmannImputer(TableImputer, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each blank (NaN, None or NA) from the rest of its row, with Boltzmann machines.

    Takes an array or a DataFrame, and returns the same type, columns and dtypes. Known cells never
    change. Text, booleans, the category dtype and numbers with just two values are categories.
    Identifiers, free text and dates are passed through.

    Parameters
    ----------
    categorical : columns, by name or position, whose numbers or text are categories
    ignore : columns to pass through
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

    # `set_output` wraps only the methods that a class holds itself.
    transform = TableImputer.transform

    def _fitted(self) -> TableModel:
        check_is_fitted(self)
        return self._model

    def _table(self, X: Any, reset: bool) -> InputTable:
        table = super()._table(X, reset)
        shown = X if table.named else np.empty((1, len(table.names)))
        validate_data(self, shown, reset=reset, skip_check_array=True)
        return table

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
