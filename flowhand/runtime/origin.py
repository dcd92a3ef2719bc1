"""What a run was made from, and what has been changed since. A save and a recording each hold one."""

import dataclasses
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowhand.graph.elements import plain
from flowhand.graph.load import load
from flowhand.graph.plan import Attribute, FlatGraph, ModuleSpec
from flowhand.runtime.recipe import Files

GraphSource = str | Path | dict[str, Any]


@dataclass
class Origin:
    document: dict[str, Any] = field(default_factory=dict)
    settings: list[list[Any]] = field(default_factory=list)  # [settings, the folder they were given in], oldest first
    name: str = ""  # as the user gave the graph
    seed: int = 0
    files: Files = field(default_factory=dict)
    # By module: "own" (what set and swap gave), and after a swap "class", "seed" and "dropped" (parameters).
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def load(self, graph: GraphSource | None, settings: Mapping[str, Any]) -> FlatGraph:
        """Load `graph` (by default the stored one) with the earlier settings and changes, then the new settings."""
        if isinstance(graph, str | Path):
            self.name = Path(graph).stem
        if graph is None:
            graph = self.document
        else:
            for earlier, folder in self.settings:
                if isinstance(graph, str | Path) and os.path.exists(graph):
                    graph = Path(graph).absolute()
                graph = load(graph, earlier, Path(folder)).document
        settings = {name: plain(value) for name, value in settings.items()}
        flat = load(graph, settings)
        self.document = flat.document
        if settings:
            self.settings.append([settings, os.getcwd()])
        last_words = {name.rpartition(".")[2] for name in settings}
        self.files = {key: kept for key, kept in self.files.items() if key.rpartition(".")[2] not in last_words}
        flat.modules = [self._changed(spec, settings) for spec in flat.modules]
        return flat

    def note_set(self, path: str, name: str, given: Attribute) -> None:
        self.changes.setdefault(path, {"own": {}})["own"][name] = [plain(given.value), given.folder]

    def note_swap(self, spec: ModuleSpec, given: Mapping[str, Attribute], dropped: Collection[str]) -> None:
        change = self.changes.setdefault(spec.path, {"own": {}})
        change["own"] = {name: value for name, value in change["own"].items() if name not in dropped}
        change["dropped"] = sorted({*change.get("dropped", ()), *dropped})
        change |= {"class": [plain(spec.class_ref.value), spec.class_ref.folder], "seed": spec.seed}
        for name, attribute in given.items():
            self.note_set(spec.path, name, attribute)

    def _changed(self, spec: ModuleSpec, settings: Mapping[str, Any]) -> ModuleSpec:
        if f"{spec.path}.class" in settings:
            self.changes.pop(spec.path, None)
        if (change := self.changes.get(spec.path)) is None:
            return spec
        anew = {name: given for name, given in spec.own.items() if f"{spec.path}.{name}" in settings}
        for name, given in anew.items():
            self.note_set(spec.path, name, given)
        own = {name: Attribute(value, folder, "the saved run") for name, (value, folder) in change["own"].items()}
        own = {name: given for name, given in spec.own.items() if name not in change.get("dropped", ())} | own | anew
        if "class" not in change:
            return dataclasses.replace(spec, own=own)
        class_ref = Attribute(change["class"][0], change["class"][1], "the saved run")
        return dataclasses.replace(spec, class_ref=class_ref, seed=change["seed"], own=own)
