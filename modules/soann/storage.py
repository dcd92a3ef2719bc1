"""A network as a flat dict of arrays, which is both its file and its NETWORK event.

Other tools need only `weights` (in sensor units), `edges`, `labels`, `thresholds` (both per neuron) and `sensors`.
`contents` is JSON with the parameters and the State, in which {"$array": key} stands for one of the other arrays.
"""

import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import flowhand as fh
from flowhand.modules import soann
from flowhand.modules.soann.data import as_samples, spaced
from flowhand.modules.soann.estimator import Estimator

FORMAT = "flowhand network"
VERSION = 1
Arrays = dict[str, NDArray[Any]]
E = TypeVar("E", bound=Estimator)


def pack(network: Estimator, *, thresholds: bool) -> Arrays:
    network.require_fitted()
    cls, labels = type(network), network.neuron_labels_
    arrays: dict[str, Any] = {
        "kind": cls.__name__,
        "module": cls.__module__,
        "source": "" if "." in cls.__module__ else getattr(inspect.getmodule(cls), "__file__", None) or "",
        "weights": network.weights_,
        "edges": network.edges_,
        "labels": labels,
        "sensors": np.array(network.sensors_, str),
    }
    if thresholds and (labels != "").any():
        arrays["thresholds"] = [network.thresholds_.get(label, np.nan) for label in labels.tolist()]

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := f"array_{len(arrays)}"] = value
            return {"$array": key}
        return value.item() if isinstance(value, np.generic) else str(value)

    state = {name: getattr(network, name) for name in _state_names(cls)}
    kept = spaced(len(network.samples), network.memory)
    state |= {name: state[name][kept] for name in ("samples", "sample_labels", "sample_groups")}
    contents = {"seed": network.seed, "parameters": network.get_params(), "state": state}
    arrays["contents"] = np.array(json.dumps(contents, default=set_aside).encode())
    return {key: np.array(value) for key, value in arrays.items()}


def unpack(cls: type[E], arrays: Mapping[str, NDArray[Any]], name: str) -> E:
    def put_back(item: dict[str, Any]) -> Any:
        return np.array(arrays[item["$array"]]) if "$array" in item else item

    try:
        contents = json.loads(arrays["contents"].item(), object_hook=put_back)
        parameters = {key: value for key, value in contents["parameters"].items() if key in cls.parameters()}
        network = cls(seed=contents["seed"], **parameters)
        state = {"links": np.array(arrays["edges"]), **contents["state"]}
        for key in state.keys() & _state_names(cls):
            setattr(network, key, state[key])
        labels = network.neuron_labels_ = np.array(arrays["labels"], str)
        if "thresholds" in arrays:
            pairs = zip(labels.tolist(), arrays["thresholds"].tolist(), strict=True)
            network.thresholds_ = {label: float(threshold) for label, threshold in pairs if label}
        _check(network)
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, ZeroDivisionError, RecursionError) as error:
        raise fh.InputError(f"{name} is damaged: {error}") from None
    return network


def find_kind(arrays: Mapping[str, NDArray[Any]], *, run_code: bool) -> type[Estimator] | None:
    """Return the class that made a network. A file may come from anyone, so it cannot have code imported."""
    kind, module, source = (str(arrays.get(key, "")) for key in ("kind", "module", "source"))
    if module.startswith(f"{soann.__name__}.") and hasattr(soann, kind):
        found = getattr(soann, kind)
    else:
        defined = [cls for cls in _subclasses(Estimator) if (cls.__module__, cls.__name__) == (module, kind)]
        found = defined[-1] if defined else fh.find_class(f"{source or module}:{kind}") if run_code else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def _subclasses(cls: type) -> Iterator[type]:
    child: type
    for child in cls.__subclasses__():
        yield child
        yield from _subclasses(child)


def _state_names(cls: type) -> list[str]:
    """The State of a network, without what it has as a module in a graph."""
    return [name for name in dir(cls) if isinstance(getattr(cls, name), fh.State) and name != "waiting"]


def _check(network: Estimator) -> None:
    """The compiled loops trust their indices, so nothing that does not fit together may reach them."""
    network.weights, network.samples = as_samples(network.weights), as_samples(network.samples)
    (count, sensors), scaling, edges = network.weights.shape, network.scaling_, network.edges_
    if not (
        network.samples.shape[1:] == scaling.offset.shape == scaling.scale.shape == (sensors,)
        and network.sample_labels.shape == network.sample_groups.shape == network.samples.shape[:1]
        and np.isfinite(scaling.apply(network.samples)).all()
        and network.neuron_labels_.shape == (count,)
        and 0 <= edges.min(initial=0) <= edges.max(initial=0) < count
    ):
        raise ValueError("its arrays do not fit together")
