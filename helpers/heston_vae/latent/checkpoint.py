"""Runs the loop so that, once interrupted, the same call can go on to the same result."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from heston_vae.core import storage
from heston_vae.core.checks import Array
from heston_vae.core.fingerprint import fingerprint
from heston_vae.core.progress import note
from heston_vae.core.storage import PathLike
from heston_vae.latent.bridge import built
from heston_vae.latent.model import Model
from heston_vae.vae.loop import State, TrainingConfig, TrainingData, checkpoints
from heston_vae.vae.network import VAE

_GENTLER = 0.25  # the default rate, for weights that are trained already
_last_stopped: dict[str, State] = {}  # by key; serves a rerun in this process that names no file


class TrainingInterrupted(KeyboardInterrupt):
    """Stops the run like any interrupt. `model` has the best weights so far."""

    def __init__(self, model: Model, path: Path | None) -> None:
        kept = f"in {path}" if path else "this exception's .model"
        super().__init__(
            f"Training stopped at step {model.history['step'][-1]:,.0f}. The best weights so far "
            f"are {kept}, and the same call goes on from there"
        )
        self.model = model


def _packed(tree: Any, arrays: dict[str, Array]) -> Any:
    """Nested state as JSON, with its tensors moved to `arrays`."""
    if isinstance(tree, torch.Tensor):
        arrays[name := str(len(arrays))] = tree.numpy(force=True)
        return {"tensor": name}
    if isinstance(tree, dict):
        return {"items": _packed(list(tree.items()), arrays)}
    return [_packed(item, arrays) for item in tree] if isinstance(tree, list | tuple) else tree


def _unpacked(tree: Any, arrays: dict[str, torch.Tensor]) -> Any:
    if isinstance(tree, dict):
        is_tensor = "tensor" in tree
        return arrays[tree["tensor"]] if is_tensor else dict(_unpacked(tree["items"], arrays))
    return [_unpacked(item, arrays) for item in tree] if isinstance(tree, list) else tree


class Checkpoint:
    """`path` takes the best model so far, and a file beside it the loop's state."""

    def __init__(self, path: PathLike | None) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self.state_path = self.path and self.path.with_name(f"{self.path.stem}.state.npz")
        self.resumed = self.interrupted = False

    def train(
        self, data: TrainingData, config: TrainingConfig, start: Model | None
    ) -> tuple[VAE, dict[str, Array]]:
        """A network with its best weights, also when interrupted; and the training curves."""
        torch.default_generator.manual_seed(config.seed)
        if start:
            network = deepcopy(start.autoencoder).network
            config = replace(config, rate=config.rate * _GENTLER)
        else:
            assert config.network
            network = built(
                config.network, data.inputs.shape[1], data.targets.shape[1], config.latent_dims
            )
        key = fingerprint([checkpoints, network, data, replace(config, progress=False)])
        if state := self._load(key, config.device):
            step = int(state["history"][-1][0])
            note(
                f"Going on from step {step:,} of {config.steps:,}, where this training was stopped"
            )
        try:
            for reached in checkpoints(network.to(data.inputs), data, config, state):
                state = reached
        except KeyboardInterrupt:
            if not state:
                raise
            self._keep(key, state)
        assert state
        network.cpu().eval().load_state_dict(state["best_weights"])
        network.zero_grad()
        return network, dict(
            zip(("step", "error", "kl", "loss"), np.array(state["history"]).T, strict=True)
        )

    def _load(self, key: str, device: str) -> State | None:
        state = _last_stopped.pop(key, None)
        if self.state_path:
            with (
                suppress(FileNotFoundError, storage.StoredFileError),
                storage.read(self.state_path, "training state") as (header, arrays),
            ):
                if header["key"] == key:
                    tensors = {name: torch.tensor(a, device=device) for name, a in arrays.items()}
                    state, self.resumed = _unpacked(header["state"], tensors), True
        return state

    def _keep(self, key: str, state: State) -> None:
        self.interrupted = True
        _last_stopped.clear()
        _last_stopped[key] = state
        if self.state_path:
            arrays: dict[str, Array] = {}
            header = {"key": key, "state": _packed(state, arrays)}
            storage.write(self.state_path, "training state", header, arrays)

    def finish(self, model: Model) -> Model:
        """A finished model; an interrupted one is set aside, and stops the run."""
        model.settings["interrupted"] = self.interrupted
        if self.interrupted:
            if self.path:
                model.save(self.path)
            raise TrainingInterrupted(model, self.path)
        for path in filter(None, (self.path, self.state_path) if self.resumed else ()):
            path.unlink(missing_ok=True)
        return model
