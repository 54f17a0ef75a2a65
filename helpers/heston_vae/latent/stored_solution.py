"""A solution as plain values, without its model, and back. docs/stored-files.md has the format."""

from typing import Any

from heston_vae.arbitrage_free.spline import basis, kind_of
from heston_vae.arbitrage_free.stored import surface_from
from heston_vae.core.calendar import BusinessTime
from heston_vae.core.target import Target
from heston_vae.core.tree import plain
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.events import Event
from heston_vae.latent.posterior import Mode, Posterior
from heston_vae.latent.previous import Previous
from heston_vae.latent.solution import Solution
from heston_vae.latent.timing import Timing
from heston_vae.latent.unknowns import Prior, Unknowns

Tree = dict[str, Any]


def stored(solution: Solution, surface: str | None) -> Tree:
    """`surface` names the one to keep as it is: "surface" or "refined". The rest follows from the mode."""
    posterior, previous = solution.posterior, solution.previous
    timing = posterior.unknowns.timing
    tree = {
        "target": solution.target,
        "vols": solution.vols,
        "surfaces": {surface: getattr(solution, surface)._stored()} if surface else {},
        "used": posterior.target,
        "stated_noise": posterior.stated_noise,
        "mode": posterior.mode,
        "prior": posterior.unknowns.prior,
        "timing": timing and {name: getattr(timing, name) for name in timing.__match_args__},
        "previous": previous and previous._asdict() | {"spline": kind_of(previous.spline)},
    }
    return plain(tree)


def _events(tree: Tree) -> list[Event]:
    return [Event(**event) for event in tree["events"]]


def _timing(tree: Tree) -> Timing:
    return Timing(BusinessTime(**tree["usual"]), tree["knots"], _events(tree), tree["weekend"])


def _previous(tree: Tree) -> Previous:
    return Previous(**tree)._replace(
        prior=Prior(**tree["prior"]),
        clock=BusinessTime(**tree["clock"]),
        events=_events(tree),
        spline=basis(tree["spline"]),
    )


def restored(model: SurfaceDecoder, tree: Tree) -> Solution:
    timing, prior, previous = tree["timing"], tree["prior"], tree["previous"]
    unknowns = Unknowns(model, timing and _timing(timing), prior and Prior(**prior))
    mode = Mode(**tree["mode"])
    if mode.x.shape != (unknowns.size,):
        raise ValueError(f"its posterior has {mode.x.size} unknowns, and needs {unknowns.size}")
    posterior = Posterior(unknowns, Target(**tree["used"]), tree["stated_noise"], mode=mode)
    solution = Solution(Target(**tree["target"]), posterior, previous and _previous(previous))
    solution.vols = tree["vols"]
    for name in tree["surfaces"].keys() & {"surface", "refined"}:
        setattr(solution, name, surface_from(model.grid, *tree["surfaces"][name]))
    return solution
