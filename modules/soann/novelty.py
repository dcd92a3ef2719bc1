"""How far a grasp may lie from a known object before it is called unknown."""

from collections.abc import Callable

import numpy as np

from flowhand.modules.soann.data import Floats, Indices, Text, spaced
from flowhand.modules.soann.study.folds import make_folds
from flowhand.modules.soann.study.holds import find_holds

ACCEPTED = 0.99
"""The share of held-out grasps that must pass."""
MARGIN = 1.1
"""The largest of a few dozen held-out distances is itself uncertain, and strangers are seldom this close."""
WILD = 5.0
"""A held-out grasp more than this many typical distances away went wrong, and must not let every stranger in."""
PRIOR = 5
"""A label's own typical distance counts as much as that of all labels once it has this many held-out grasps."""
_HELD_OUT_PER_FOLD = 20_000

Reader = Callable[[int, Indices, Indices], tuple[Text, Floats]]


def find_thresholds(samples: Floats, labels: Text, groups: Text, read: Reader) -> dict[str, float]:
    """Return each label's threshold: infinite if no object was grasped twice, so that none can be held out.

    `read(fold, train, test)` trains a network on some rows, and returns its labels and distances for others.
    """
    holds = find_holds(samples, labels)
    names, distances = _hold_out(labels, _join(holds, groups), read)
    if not len(names) and (groups != "").any():  # each group is a whole object
        names, distances = _hold_out(labels, holds, read)
    known = [name for name in np.unique(labels).tolist() if name]
    if not len(names):
        return dict.fromkeys(known, np.inf)

    # Objects differ in how alike their grasps are: a soft toy's vary more than a can's.
    overall = max(float(np.median(distances)), 1e-6 * float(np.ptp(distances)), 1e-100)
    typical = dict.fromkeys(known, overall)
    for name in known:
        if len(own := distances[names == name]):
            typical[name] = (len(own) * float(np.median(own)) + PRIOR * overall) / (len(own) + PRIOR)
    ratios = distances / np.array([typical[name] for name in names.tolist()])
    factor = MARGIN * float(
        np.quantile(ratios[ratios <= max(WILD, np.quantile(ratios, 0.95))], ACCEPTED, method="higher")
    )
    return {name: factor * typical[name] for name in known}


def _join(holds: Indices, groups: Text) -> Indices:
    """Rows are held out with their group, or with their hold if they have none."""
    return np.where(groups == "", holds, holds[-1] + 1 + np.unique(groups, return_inverse=True)[1])


def _hold_out(labels: Text, units: Indices, read: Reader) -> tuple[Text, Floats]:
    """Read each grasp with a network that has seen its object, but none of its unit."""
    folds = make_folds(units, labels, rng=np.random.default_rng(0))
    names, distances = [labels[:0]], [np.empty(0)]
    for fold in np.unique(folds).tolist():
        train = np.flatnonzero(folds != fold)
        test = np.flatnonzero((folds == fold) & (labels != "") & np.isin(labels, np.unique(labels[train])))
        if len(test):
            found = read(fold, train, test[spaced(len(test), _HELD_OUT_PER_FOLD)])
            names.append(found[0])
            distances.append(found[1])
    return np.concatenate(names), np.concatenate(distances)
