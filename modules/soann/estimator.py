"""What every network does without a graph: fit, predict, and read labels off the map."""

import json
import time
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

import flowhand as fh
from flowhand.modules.soann import novelty, topology
from flowhand.modules.soann.data import Floats, Indices, Text, as_samples, as_text, match_sensors, sensor_names, spaced
from flowhand.modules.soann.readout import Readout, vote
from flowhand.modules.soann.scaling import METHODS, Scaling, fit_scaling

Data = NDArray[np.float32]
UNKNOWN = "unknown"
MAX_NEURONS = 250_000
_STEPS_AT_ONCE = 2**15  # bounds the memory that a long training takes, and the wait after Ctrl-C
_VALUES_AT_ONCE = 2**17
_QUIET_SECONDS = 0.5


class Recognition(NamedTuple):
    """For each sample: the known label that it is most like, how far it is from that, and how far it may be."""

    nearest: Text
    distance: Floats
    threshold: Floats

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.distance <= self.threshold

    @property
    def label(self) -> Text:
        return np.where(self.known, self.nearest, UNKNOWN)


class Estimator(fh.Module):
    """A self-organizing network as an estimator.

    A kind of network declares `weights` as its own State, and writes `initialize`, `steps_left`, `adapt` and `edges_`.
    Those see only scaled data. The samples are declared here, so that a swap hands them from one kind to another.
    """

    scaling = fh.Param(
        "none",
        choices=METHODS,
        live=False,
        help="none, for sensors that share a unit; standard (deviations) or noise (between like grasps) otherwise",
    )
    exponent = fh.Param(10.0, min=0, max=1e6, help="the power that sharpens the activity round the winner")
    memory = fh.Param(2000, min=1, help="samples kept for rehearsal and labels when learning grasp by grasp")
    rehearsal = fh.Param(50, min=0, max=10**6, help="training steps on remembered samples after each new one")

    samples: fh.State[Floats] = fh.State(np.empty((0, 0)))
    sample_labels: fh.State[Text] = fh.State(np.empty(0, str))
    sample_groups: fh.State[Text] = fh.State(np.empty(0, str))
    label_type = fh.State("str")
    sensors_: fh.State[list[str]] = fh.State([])
    fitted_scaling: fh.State[dict[str, Any]] = fh.State({})
    fitted_with = fh.State("")

    weights: fh.State[Floats]

    # What a kind of network writes

    def initialize(self, data: Data) -> None:
        """Set up the untrained network: `weights`, a row per neuron, and all other State of its own."""
        raise NotImplementedError

    def steps_left(self) -> int:
        """Return how many more steps `fit` is sure to need. It asks again after them, until the answer is 0."""
        raise NotImplementedError

    def adapt(self, data: Data, order: Indices) -> None:
        """Make one training step on each of `data[order]`. `partial_fit` goes on calling when no steps are left."""
        raise NotImplementedError

    @property
    def edges_(self) -> Indices:
        """The pairs of neurons that are neighbours on the map."""
        raise NotImplementedError

    @property
    def unit_length(self) -> bool:
        """Whether samples and weights are scaled to length 1, so that the nearest has the largest dot product."""
        return False

    def touching(self, a: Indices, b: Indices) -> NDArray[np.bool_]:
        """Say which pairs of neurons count as adjacent in the topographic error."""
        return topology.are_joined(self.edges_, a, b)

    def layout(self) -> Floats:
        """Return a place in the plane for each neuron, with neighbours about 1 apart."""
        return self._disc_layout.copy()

    # Learning

    def fit(
        self,
        X: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        sensors: ArrayLike | None = None,
    ) -> Self:
        """Train from scratch on the rows of X. With a `seed`, the same X always gives the same network.

        `labels` name the neurons afterwards. Rows that share one of `groups` (a recording, a day) are held out together
        when the threshold for `unknown` is set. `sensors` names the columns.
        """
        self._remember(X, labels, groups, sensors, afresh=True)
        if self.seed is not None:
            self.rng = np.random.default_rng(self.seed)
        self._train()
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        sensors: ArrayLike | None = None,
    ) -> Self:
        """Go on learning: a step on each new row, and `rehearsal` steps for each on the latest `memory` samples."""
        before = len(self.samples)
        new = self._remember(X, labels, groups, sensors)
        # What `fit` left may be sorted by object, so it is thinned evenly rather than cut off at one end.
        self._keep(np.concatenate([spaced(before, self.memory), before + np.arange(new)]))
        if self.is_fitted:
            weights = self.weights_
            data = self._rescale()
            self.weights = self.scaling_.apply(weights)
        else:
            self.initialize(data := self._rescale())
        rows_at_once = max(1, _STEPS_AT_ONCE // (1 + self.rehearsal))
        for first in range(len(data) - new, len(data), rows_at_once):
            rows = np.arange(first, min(first + rows_at_once, len(data)))
            rehearsed = self.rng.integers(len(data), size=(len(rows), self.rehearsal))
            self.adapt(data, np.column_stack([rows, rehearsed]).ravel())
        self._keep(np.arange(len(data))[-self.memory :])
        self._learned()
        return self

    def clone(self, seed: int | None = None) -> Self:
        """Return an unfitted network with the same parameters."""
        return type(self)(seed=seed, **self.get_params())

    def get_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameters()}

    # Using the map

    def predict(self, X: ArrayLike) -> Indices:
        """Return the index of each sample's winner."""
        return self._search(X)[0]

    def transform(self, X: ArrayLike) -> Floats:
        """Return the activity (net / max net) ^ exponent, samples x neurons.

        net is x . w, clipped at 0, for the dot product, and otherwise exp(-|x - w|^2 / the data's variance).
        """
        from scipy.spatial.distance import cdist

        squares = cdist(self.scaled(X), self.weights, "sqeuclidean")
        least = squares.min(axis=1, keepdims=True)
        if not self.unit_length:
            return np.asarray(np.exp(self.exponent * (least - squares)))
        net = np.maximum(1 - squares / 2, 0) / np.maximum(1 - least / 2, 1e-300)
        return np.where(squares == least, 1, net**self.exponent)

    def predict_cluster(self, X: ArrayLike) -> Indices:
        """Return the subnetwork of each sample's winner."""
        winners = self.predict(X)
        return self.subnetworks_[winners]

    def predict_label(self, X: ArrayLike, *, reject: bool = True) -> NDArray[Any]:
        """Name each sample. One that is unlike all known is "unknown", unless `reject` is off.

        Among numbers it is -1, or where that is a label, 1 below the lowest.
        """
        self.require_labels()
        if not reject:
            return self._readout.name(self.scaled(X), self.predict(X)).astype(self.label_type)
        found = self.recognize(X)
        if self.label_type == "str":
            return found.label
        labels = np.array(list(self.thresholds_)).astype(self.label_type)
        return np.where(found.known, found.nearest.astype(self.label_type), labels.min() - 1 if -1 in labels else -1)

    def recognize(self, X: ArrayLike, *, sensors: ArrayLike | None = None) -> Recognition:
        """Return each sample's nearest label, with the distance and the threshold that decide on `unknown`."""
        self.require_labels()
        names, distances = self.read(self._matched(X, sensors))
        return Recognition(names, distances, np.array([self.thresholds_[name] for name in names.tolist()]))

    def read(self, X: ArrayLike) -> tuple[Text, Floats]:
        """Return each sample's label by the readout ("" if the map has none), and its distance from that label."""
        scaled = self.scaled(X)
        names = self._readout.name(scaled, self.predict(X))
        return names, self._readout.distance(scaled, names) * self.scaling_.unit

    def quantization_error(self, X: ArrayLike) -> float:
        """Return the mean distance from a sample to its winner, after scaling."""
        return float(self._search(X)[1].mean() * self.scaling_.unit)

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of samples whose two nearest neurons are not adjacent on the map."""
        winners = self.predict(X)
        return float(1 - self.touching(winners, self._search(X, winners)[0]).mean())

    def scaled(self, X: ArrayLike) -> Floats:
        """Return samples as the network sees them."""
        return self.scaling_.apply(self._matched(X))

    # What has been learned

    @property
    def is_fitted(self) -> bool:
        return self.weights.size > 0

    @property
    def scaling_(self) -> Scaling:
        self.require_fitted()
        return Scaling(**self.fitted_scaling)

    @property
    def weights_(self) -> Floats:
        """Neurons x sensors, in the sensors' own units (for the dot product, as a direction only)."""
        return self.scaling_.undo(self.weights)

    @property
    def subnetworks_(self) -> Indices:
        """Each neuron's subnetwork."""
        return topology.components(len(self.weights), self.edges_)

    @cached_property
    def neuron_labels_(self) -> Text:
        """The commonest label among the remembered samples that each neuron wins, or ""."""
        return vote(len(self.weights), *self._search(self.samples), self.sample_labels)

    @cached_property
    def region_labels_(self) -> Text:
        """The label that the readout gives to each neuron's own weights."""
        return self._readout.name(self.weights, np.arange(len(self.weights)))

    @cached_property
    def thresholds_(self) -> dict[str, float]:
        """For each label, the distance beyond which a sample is unknown. Finding them trains five more networks."""
        self.require_labels()

        def read_held_out(fold: int, train: Indices, test: Indices) -> tuple[Text, Floats]:
            other = self.clone(seed=fold)
            other._remember(self.samples[train], self.sample_labels[train], None, None)
            other._train(self.scaling_, self)
            return other.read(self.samples[test])

        resolution = 1e-5 * self.scaling_.unit
        return novelty.find_thresholds(self.samples, self.sample_labels, self.sample_groups, read_held_out, resolution)

    def require_fitted(self) -> None:
        if not self.is_fitted:
            raise fh.InputError(f"this {type(self).__name__} has not been trained; call fit() first")

    def require_labels(self) -> None:
        if (self.neuron_labels_ == "").all():
            raise fh.InputError(
                f"this {type(self).__name__} was trained without labels, so it can name nothing; "
                "give labels to fit(), or a table with an object column"
            )

    # Insides

    @cached_property
    def _readout(self) -> Readout:
        return Readout(self.weights, self.edges_, self.neuron_labels_)

    @cached_property
    def _disc_layout(self) -> Floats:
        from flowhand.modules.soann.layout import disc_layout

        self.require_fitted()
        return disc_layout(self.weights, self.edges_)

    def _structure(self) -> str:
        """The parameters that cannot change without training again."""
        return json.dumps({name: str(getattr(self, name)) for name, item in self.parameters().items() if not item.live})

    def _matched(self, X: ArrayLike, sensors: ArrayLike | None = None) -> Floats:
        samples = as_samples(X)
        names = sensor_names(X, sensors, samples.shape[1])
        return match_sensors(samples, names, self.sensors_, self.samples.shape[1] or samples.shape[1])

    def _remember(
        self,
        X: ArrayLike,
        labels: ArrayLike | None,
        groups: ArrayLike | None,
        sensors: ArrayLike | None,
        afresh: bool = False,
    ) -> int:
        """Add samples to the remembered ones, or `afresh` replace them, and return their number."""
        afresh = afresh or not len(self.samples)
        samples = as_samples(X) if afresh else self._matched(X, sensors)
        if not len(samples):
            raise fh.InputError("there are no samples to learn from")
        names = sensor_names(X, sensors, samples.shape[1])
        label_text, label_type = as_text(labels, len(samples), "labels")
        group_text, _ = as_text(groups, len(samples), "groups")
        if afresh:
            self.samples, self.sample_labels, self.sample_groups = samples.copy(), label_text, group_text
            self.sensors_, self.label_type = names, label_type
            return len(samples)
        if (label_text != "").any() and label_type != self.label_type:
            common = "str" if "str" in (label_type, self.label_type) else "float64"
            self.label_type = common if (self.sample_labels != "").any() else label_type
        self.samples = np.concatenate([self.samples, samples])
        self.sample_labels = np.concatenate([self.sample_labels, label_text])
        self.sample_groups = np.concatenate([self.sample_groups, group_text])
        return len(samples)

    def _keep(self, rows: Indices) -> None:
        self.samples = self.samples[rows]
        self.sample_labels, self.sample_groups = self.sample_labels[rows], self.sample_groups[rows]

    def _rescale(self, scaling: Scaling | None = None) -> Data:
        scaling = scaling or fit_scaling(self.samples, self.scaling, self.unit_length)
        self.fitted_scaling = scaling._asdict()
        return scaling.apply(self.samples).astype(np.float32)

    def _train(self, scaling: Scaling | None = None, owner: fh.Module | None = None) -> None:
        """Train from scratch. A long training shows progress (as `owner`'s), or a run would take it for hung."""
        self.initialize(data := self._rescale(scaling))
        done, shown = 0, time.monotonic()
        while (steps := min(self.steps_left(), _STEPS_AT_ONCE)) > 0:
            self.adapt(data, self.rng.integers(len(data), size=steps))
            done += steps
            if time.monotonic() > shown + _QUIET_SECONDS:
                (owner or self).progress(done, None, "steps, to set thresholds" if owner else "training steps")
                shown = time.monotonic()
        self._learned()

    def _learned(self) -> None:
        self.fitted_with = self._structure()
        for derived in ("neuron_labels_", "region_labels_", "thresholds_", "_readout", "_disc_layout"):
            self.__dict__.pop(derived, None)

    def _search(self, X: ArrayLike, barred: Indices | None = None) -> tuple[Indices, Floats]:
        from flowhand.modules.soann.kernels.search import nearest

        scaling, samples = self.scaling_, self._matched(X)
        winners, distances = np.empty(len(samples), np.int64), np.empty(len(samples))
        rows_at_once = max(256, _VALUES_AT_ONCE // samples.shape[1])
        for first in range(0, len(samples), rows_at_once):
            rows = slice(first, first + rows_at_once)
            scaled = scaling.apply(samples[rows])
            winners[rows], distances[rows] = nearest(self.weights, scaled, None if barred is None else barred[rows])
        return winners, distances
