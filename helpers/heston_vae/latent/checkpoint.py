"""Where an interrupted training waits, so that the same call can go on to the same result."""

from contextlib import suppress
from pathlib import Path

from heston_vae.core import storage
from heston_vae.core.checks import Array
from heston_vae.core.storage import PathLike
from heston_vae.latent.model import Model

State = dict[str, Array]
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


class Checkpoint:
    """`path` takes the best model so far, and a file beside it the loop's state."""

    def __init__(self, path: PathLike | None) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self.state_path = self.path and self.path.with_name(f"{self.path.stem}.state.npz")
        self.resumed = False

    def load(self, key: str) -> State | None:
        """The state that a training with this key was stopped in."""
        state = _last_stopped.pop(key, None)
        if self.state_path:
            with (
                suppress(FileNotFoundError, storage.StoredFileError),
                storage.read(self.state_path, "training state") as (header, arrays),
            ):
                if header["key"] == key:
                    state, self.resumed = arrays, True
        return state

    def keep(self, key: str, state: State) -> None:
        _last_stopped.clear()
        _last_stopped[key] = state
        if self.state_path:
            storage.write(self.state_path, "training state", {"key": key}, state)

    def finish(self, model: Model) -> Model:
        """A finished model; an interrupted one is set aside, and stops the run."""
        if model.settings["interrupted"]:
            if self.path:
                model.save(self.path)
            raise TrainingInterrupted(model, self.path)
        for path in filter(None, (self.path, self.state_path) if self.resumed else ()):
            path.unlink(missing_ok=True)
        return model
