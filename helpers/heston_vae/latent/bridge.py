"""Between torch modules and NumPy: dense layers are copied across, and any other module is called."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from heston_vae.core.checks import Array
from heston_vae.latent.dense import LEAK, Dense
from heston_vae.vae.network import ACTIVATIONS, MLP, VAE

_NAMES = {kind: name for name, kind in ACTIVATIONS.items()}
_STEP = 1e-5  # of a central difference, which needs nothing of a module but its forward pass


def _dense_parts(module: nn.Module) -> tuple[list[nn.Linear], list[str], Tensor | None] | None:
    """Its linear layers, their activations and its shortcut, if that is all it has."""
    is_mlp = type(module) is MLP
    body = module.get_submodule("layers") if is_mlp else module
    linears: list[nn.Linear] = []
    names: list[str] = []
    for part in body if type(body) is nn.Sequential else [body]:
        if part._forward_hooks or part._forward_pre_hooks or module._forward_hooks:
            return None
        if type(part) is nn.Linear and part.bias is not None:
            linears.append(part)
            names.append("identity")
        elif (
            type(part) in _NAMES
            and names[-1:] == ["identity"]
            and getattr(part, "negative_slope", LEAK) == LEAK
        ):
            names[-1] = _NAMES[type(part)]
        else:
            return None
    return linears, names, module._parameters.get("skip") if is_mlp else None


def to_dense(module: nn.Module) -> Dense | None:
    if not (parts := _dense_parts(module)):
        return None
    linears, names, skip = parts
    layers = [
        np.vstack([one.weight.numpy(force=True).T, one.bias.numpy(force=True)], dtype=float)
        for one in linears
    ]
    return Dense(
        tuple(layers),
        tuple(names),
        None if skip is None else skip.numpy(force=True).T.astype(float),
    )


def to_module(dense: Dense, module: nn.Module | None = None) -> nn.Module:
    """Copy the weights into `module`, or into a new one, as float64."""
    widths = [len(dense.layers[0]) - 1, *(layer.shape[1] for layer in dense.layers)]
    with torch.random.fork_rng(devices=[]):
        module = (
            MLP(widths, dense.activations, dense.skip is not None) if module is None else module
        )
    linears, names, skip = _dense_parts(module.double()) or ([], [], None)
    found = [one.in_features for one in linears[:1]] + [one.out_features for one in linears]
    if (found, tuple(names), skip is None) != (widths, dense.activations, dense.skip is None):
        raise ValueError(f"network must have layers of widths {widths} with {dense.activations}")
    for linear, layer in zip(linears, dense.layers, strict=True):
        linear.weight.data, linear.bias.data = (
            torch.tensor(layer[:-1].T.copy()),
            torch.tensor(layer[-1]),
        )
    if skip is not None and dense.skip is not None:
        skip.data = torch.tensor(dense.skip.T.copy())
    return module.eval()


def _call(module: nn.Module, inputs: Array, directions: Array | None = None) -> tuple[Array, Array]:
    """As a `Dense` is called."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    if directions is not None:
        rows = np.vstack([rows, rows + _STEP * directions, rows - _STEP * directions])
    with torch.no_grad():
        outputs = module(torch.tensor(rows)).numpy()
    if directions is None:
        return outputs.reshape(*inputs.shape[:-1], outputs.shape[-1]), np.empty(0)
    ahead, behind = np.split(outputs[1:], 2)
    return outputs[0], (ahead - behind) / (2 * _STEP)


def in_numpy(module: nn.Module) -> Callable[..., tuple[Array, Array]]:
    """The module as it is now, in float64 and without dropout."""
    return to_dense(module) or partial(_call, deepcopy(module).cpu().double().eval())


def check_shapes(name: str, module: nn.Module, inputs: int, outputs: int) -> None:
    demand = f"{name} must turn shape (batch, {inputs}) into (batch, {outputs})"
    try:
        result = deepcopy(module).cpu().double().eval()(torch.zeros(3, inputs, dtype=torch.float64))
    except RuntimeError as error:
        raise ValueError(f"{demand}, in any floating-point type, but: {error}") from error
    if getattr(result, "shape", None) != (3, outputs):
        raise ValueError(f"{demand}, got {getattr(result, 'shape', type(result))} for a batch of 3")


def built(network: Callable[[int, int, int], VAE], inputs: int, outputs: int, latents: int) -> VAE:
    """The result of a user's `network` function, checked."""
    is_function = callable(network) and not isinstance(network, nn.Module)
    vae = network(inputs, outputs, latents) if is_function else None
    if not isinstance(vae, VAE):
        wanted = "a function of (inputs, outputs, latent_dims) that returns an hv.VAE"
        raise ValueError(f"network must be {wanted}, got {network!r:.80}")
    check_shapes("network's encoder", vae.encoder, inputs, 2 * latents)
    check_shapes("network's decoder", vae.decoder, latents, outputs)
    trial, x = deepcopy(vae).cpu().double().eval(), torch.ones(3, inputs, dtype=torch.float64)
    rebuilt, z, mean, _ = trial(x, torch.ones(3, latents, dtype=torch.float64))
    if not (rebuilt.allclose(trial.decoder(z)) and mean.allclose(trial.encoder(x)[:, :latents])):
        raise ValueError(
            "network's forward must give its encoder's means and decoder's outputs, as a model does"
        )
    return vae
