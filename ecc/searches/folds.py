"""Whether a search chooses on the validation rows, or by cross-validation."""

import numpy as np

from ecc.analysis.question import Question
from ecc.data import Data
from ecc.data.splits import with_folds
from ecc.errors import require

FOLDS = 5
# With fewer validation rows than these, the best of hundreds of trials is mostly the luckiest.
FEW_ROWS = 2000
FEW_IMAGES = 1000
FEW_CLIPS = 300  # a trial on sound is so slow that a search has few, and folds would leave it a sixth of those
FEW_OF_A_CLASS = 100
FEW_GROUPS = 10


def with_rows_to_choose_by(data: Data, folds: bool | str, question: Question) -> Data:
    """Returns the data with folds in place of its validation rows, if `folds` asks for that or they are too few."""
    units = len(data.train) if data.groups is None else len(np.unique(data.groups))
    needs_held_out_rows = data.schema.background is not None or data.schema.normal is not None  # for its threshold
    possible = data.folds is None and not data.by_time and units > 1 and not needs_held_out_rows
    if possible and (_too_few(data, question) if folds == "auto" else folds):
        data = with_folds(data, min(FOLDS, units))
    require(len(data.val) or data.folds is not None, "A search needs rows to choose by. Set data.val above 0.")
    return data


def _too_few(data: Data, question: Question) -> bool:
    """Tells whether the validation rows are too few. A share that the user has set is kept, unless it is none."""
    if "data.val" in data.source or "per_class" in data.variant:
        return not len(data.val)
    if data.groups is not None:
        in_source_order = np.sort(np.concatenate([data.train.index, data.val.index]))
        val_groups = data.groups[np.isin(in_source_order, data.val.index)]
        if len(np.unique(val_groups)) < FEW_GROUPS:
            return True
    audio = data.schema.signal and data.schema.signal.audio
    if len(data.val) < (FEW_CLIPS if audio else FEW_IMAGES if data.image_shape else FEW_ROWS):
        return True
    classes_matter = question.metric != "error" or "false_alarms" in question.limit or question.ruled
    rarest = np.bincount(data.val.y, minlength=len(data.classes))[np.unique(data.train.y)].min()
    return classes_matter and rarest < FEW_OF_A_CLASS
