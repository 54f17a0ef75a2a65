"""What a fit solves for, scaled so that its prior is standard normal: the code, then any timing."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.core.calendar import CALENDAR_TIME
from heston_vae.core.checks import Array
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target
from heston_vae.latent.decoder import Observation, Observer, SurfaceDecoder
from heston_vae.latent.events import Event
from heston_vae.latent.timing import Timing

_STEP = 1e-5  # in the log of business time, for a finite difference


class Prior(NamedTuple):
    """A code is centre + root @ a standard normal."""

    centre: Array
    root: Array
    noise: float | None = None  # that quotes are expected to have
    may_widen: bool = True  # if the quotes show that it is too narrow


@dataclass(frozen=True)
class Unknowns:
    model: SurfaceDecoder
    timing: Timing | None = None
    prior: Prior | None = None  # in place of N(0, I)

    @property
    def size(self) -> int:
        return self.model.latent_dims + (self.timing.size if self.timing else 0)

    def code(self, x: Array) -> Array:
        z = x[..., : self.model.latent_dims]
        return self.prior.centre + z @ self.prior.root.T if self.prior else z

    def of_timing(self, x: Array) -> Array:
        return x[self.model.latent_dims :]

    def events(self, x: Array) -> list[Event]:
        return self.timing.sized_events(self.of_timing(x)) if self.timing else []

    def surface(self, x: Array) -> Surface:
        clock = self.timing.clock(self.of_timing(x)) if self.timing else CALENDAR_TIME
        return self.model.decode(self.code(x), clock)

    def observer(self, target: Target) -> Observer:
        observe = self._timed(target, self.timing) if self.timing else self._untimed(target)
        if not self.prior:
            return observe
        root, latents = self.prior.root, self.model.latent_dims

        def scaled(x: Array) -> Observation:
            seen = observe(x)
            seen.jacobian[:, :latents] = seen.jacobian[:, :latents] @ root
            return seen

        return scaled

    def _untimed(self, target: Target) -> Observer:
        observe = self.model.observer(target)
        return lambda x: observe(self.code(x))

    def _timed(self, target: Target, timing: Timing) -> Observer:
        model: Any = self.model
        days, smile = np.unique(target.days, return_inverse=True)
        business_days, linearised = timing.business_days(days), model.linearised()
        maturities, k = model.maturities, target.log_moneyness

        def observe(x: Array) -> Observation:
            business, by_timing = business_days(self.of_timing(x))
            reached = np.minimum(business, maturities[-1])[smile]
            here, by_code = linearised(self.code(x), Evaluator(maturities, reached, k))
            earlier = Evaluator(maturities, reached * np.exp(-_STEP), k)
            before = earlier.of_marginals(here.marginals, here.pieces).total_vols
            growth = np.log(here.total_vols / before) / _STEP

            scale = np.sqrt(business / days)[smile]
            vols = here.vols * scale
            by_timing = (by_timing / business[:, None])[smile] * (vols * growth)[:, None]
            jacobian = np.hstack([by_code * scale[:, None], by_timing])
            return Observation(vols, vols - target.vol, jacobian, growth)

        return observe
